import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_image

from ensmix import InputError
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.ensembles.deep import Deep
from ensmix.ensembles.mimo import MIMO
from ensmix.ensembles.single import Single
from ensmix.networks.convnet import ConvNet
from ensmix.networks.mlp import MLP
from ensmix.networks.pooling import max_pool
from ensmix.networks.resnet import ResNet
from ensmix.networks.whitened import WhitenedNet, whitening_filters
from ensmix.networks.wide_resnet import WideResNet


def shapes(ensemble, image=(32, 32, 3)):
    x = jnp.zeros((2, ensemble.size, *image))
    return jax.eval_shape(lambda: ensemble.init_with_output(jax.random.key(0), x, train=False))


def parameters(ensemble):
    return sum(leaf.size for leaf in jax.tree.leaves(shapes(ensemble)[1]["params"]))


def test_wide_resnet_28_10_has_its_published_size():
    assert parameters(Single(WideResNet(), 10)) == 36_479_194
    assert round(parameters(BatchEnsemble(WideResNet(), 10)), -5) == 36_600_000


@pytest.mark.parametrize("image", [(1, 1, 1), (7, 13, 3)])
@pytest.mark.parametrize(
    "network",
    [ConvNet(), WideResNet(10, 1), ResNet((1, 1), 4), MLP(), WhitenedNet()],
    ids=lambda n: n.short_name,
)
@pytest.mark.parametrize("kind", [Single, BatchEnsemble, Deep, MIMO])
def test_any_network_any_ensemble_any_image(kind, network, image):
    ensemble = kind(network, 5, dtype=jnp.bfloat16)
    logits, _ = shapes(ensemble, image)
    assert (logits.shape, logits.dtype) == ((2, ensemble.size, 5), jnp.float32)


def test_resnet_18_has_its_published_size():
    assert parameters(Single(ResNet(), 10)) == 11_173_962


def test_resnet_50_has_its_published_size():
    network = ResNet((3, 4, 6, 3), bottleneck=True, stem="imagenet")
    assert parameters(Single(network, 1000)) == 25_557_032


@pytest.mark.parametrize(
    "network",
    [ConvNet((4,)), WideResNet(10, 1), ResNet((1,), 4), MLP(), WhitenedNet(4, (4,))],
    ids=lambda n: n.short_name,
)
def test_every_network_drops_out_only_with_a_key(network):
    ensemble = Single(network.clone(dropout=0.5), 2)
    x, key = jnp.zeros((1, 1, 4, 4, 1)), jax.random.key(0)
    variables = jax.eval_shape(lambda: ensemble.init(key, x, train=False))

    def is_random(**rngs):
        return "random_bits" in str(
            jax.make_jaxpr(lambda v: ensemble.apply(v, x, train=False, rngs=rngs))(variables)
        )

    assert is_random(dropout=key)
    assert not is_random()


def test_the_stem_evens_out_the_variances_of_a_photographs_patches():
    photo = load_sample_image("china.jpg")[:424:8, ::8] / 255
    patches = sliding_window_view((photo - photo.mean()) / photo.std(), (4, 4, 3)).reshape(-1, 48)
    filters = whitening_filters(3, 24).reshape(48, 24)
    whitened, raw = (patches @ f for f in (filters, filters / np.linalg.norm(filters, axis=0)))
    assert np.log(whitened.var(axis=0)).std() < np.log(raw.var(axis=0)).std() * 0.7
    np.testing.assert_allclose(np.triu(filters.T @ filters, 1), 0, atol=1e-4)


def test_impossible_sizes_name_what_works():
    with pytest.raises(InputError, match="Use 16 or 22"):
        WideResNet(depth=20)
    with pytest.raises(InputError, match=r"ensemble\.size"):
        Single(ConvNet(), 10, size=4)


def test_max_pool_equals_flax_even_on_ties():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(2, 2, 5, 6, 3)).astype(np.float32)
    y, pullback = jax.vjp(max_pool, x)
    expected, expected_pullback = jax.vjp(lambda x: nn.max_pool(x, (2, 2), (2, 2)), x)
    dy = rng.normal(size=y.shape).astype(np.float32)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(pullback(dy), expected_pullback(dy))
