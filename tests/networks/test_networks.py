import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ensmix import InputError
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.ensembles.deep import Deep
from ensmix.ensembles.single import Single
from ensmix.networks.convnet import ConvNet
from ensmix.networks.pooling import max_pool
from ensmix.networks.wide_resnet import WideResNet


def shapes(ensemble, image=(32, 32, 3)):
    x = jnp.zeros((2, ensemble.size, *image))
    return jax.eval_shape(lambda: ensemble.init_with_output(jax.random.key(0), x, train=False))


def parameters(ensemble):
    return sum(leaf.size for leaf in jax.tree.leaves(shapes(ensemble)[1]["params"]))


def test_wide_resnet_28_10_has_its_published_size():
    assert parameters(Single(WideResNet(), 10)) == 36_479_194
    assert round(parameters(BatchEnsemble(WideResNet(), 10)), -5) == 36_600_000


@pytest.mark.parametrize("image", [(1, 1, 1), (7, 13, 1), (40, 24, 3)])
@pytest.mark.parametrize("network", [ConvNet(), WideResNet(10, 1)], ids=["convnet", "wide"])
@pytest.mark.parametrize("kind", [Single, BatchEnsemble, Deep])
def test_any_network_any_ensemble_any_image(kind, network, image):
    ensemble = kind(network, 5, dtype=jnp.bfloat16)
    logits, _ = shapes(ensemble, image)
    assert (logits.shape, logits.dtype) == ((2, ensemble.size, 5), jnp.float32)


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
