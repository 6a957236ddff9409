import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ensmix.layers import BatchEnsembleConv, BatchEnsembleDense

pytestmark = pytest.mark.usefixtures("strict_dtypes")
KEY = jax.random.key(0)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def member_kernel(params, k):
    return np.asarray(params["kernel"]) * np.outer(params["s"][k], params["r"][k])


@pytest.mark.parametrize("shape", [(5, 3, 7), (5, 3, 2, 7)])
def test_a_dense_member_is_a_plain_layer(shape):
    layer, x = BatchEnsembleDense(4), normal(*shape)
    params = layer.init(KEY, x)["params"] | {"bias": normal(3, 4)}
    y = layer.apply({"params": params}, x)
    for k in range(3):
        expected = x[:, k] @ member_kernel(params, k) + params["bias"][k]
        np.testing.assert_allclose(y[:, k], expected, atol=1e-5)


@pytest.mark.parametrize(("size", "stride"), [((3, 3), 1), ((3, 3), 2), ((1, 2), 2)])
def test_a_convolution_member_is_a_plain_layer(size, stride):
    layer, x = BatchEnsembleConv(4, size, stride), normal(2, 3, 6, 5, 2)
    variables = layer.init(KEY, x)
    y = layer.apply(variables, x)
    for k in range(3):
        plain = {"params": {"kernel": member_kernel(variables["params"], k)}}
        expected = nn.Conv(4, size, stride, use_bias=False).apply(plain, x[:, k])
        np.testing.assert_allclose(y[:, k], expected, atol=1e-5)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_higher_rank_sums_outer_products(rank):
    x = normal(2, 3, 4, 4, 5)
    pairs = [
        (BatchEnsembleConv(6, rank=rank), nn.Conv(6, (3, 3), use_bias=False)),
        (BatchEnsembleDense(6, use_bias=False, rank=rank), nn.Dense(6, use_bias=False)),
    ]
    for layer, plain in pairs:
        y, variables = layer.init_with_output(KEY, x)
        params = jax.device_get(variables["params"])
        factors = np.einsum("ikc,ikd->kcd", params["s"], params["r"])
        assert np.linalg.matrix_rank(factors).tolist() == [rank] * 3
        assert factors.mean() == pytest.approx(1, abs=0.3)
        for k in range(3):
            expected = plain.apply({"params": {"kernel": params["kernel"] * factors[k]}}, x[:, k])
            np.testing.assert_allclose(y[:, k], expected, atol=1e-5)


def initial(random_sign_init):
    layer = BatchEnsembleDense(1000, random_sign_init=random_sign_init)
    params = layer.init(KEY, jnp.zeros((1, 4, 1000)))["params"]
    return np.concatenate([params["r"], params["s"]]), np.asarray(params["kernel"])


@pytest.mark.parametrize("value", [-0.75, 0])
def test_gaussian_factors_and_a_he_kernel(value):
    factors, kernel = initial(value)
    assert (factors.mean(), factors.std()) == pytest.approx((1, -value), abs=0.03)
    assert kernel.var() == pytest.approx(2 / 1000, rel=0.02)


def test_sign_factors():
    factors, _ = initial(0.75)
    assert set(np.unique(factors)) == {-1, 1}
    assert (factors > 0).mean() == pytest.approx(0.75, abs=0.02)


def test_bfloat16_keeps_float32_parameters():
    y, variables = BatchEnsembleConv(2, dtype=jnp.bfloat16).init_with_output(
        KEY, normal(1, 2, 4, 4, 1)
    )
    assert y.dtype == jnp.bfloat16
    assert {leaf.dtype.name for leaf in jax.tree.leaves(variables)} == {"float32"}


@pytest.mark.parametrize("layer", [BatchEnsembleConv(1, (1, 1)), BatchEnsembleDense(1, False)])
def test_the_factors_gradients_are_summed_in_float32(layer):
    x = jnp.ones((7, 1, 11, 13, 1), jnp.bfloat16)  # 1,001 values, a number that bfloat16 lacks.
    ones = jax.tree.map(jnp.ones_like, layer.init(KEY, x))
    grads = jax.grad(lambda variables: layer.apply(variables, x).sum())(ones)["params"]
    assert (grads["r"].item(), grads["s"].item()) == (1001, 1001)


def test_an_input_with_no_member_axis_is_refused():
    with pytest.raises(ValueError, match="members"):
        BatchEnsembleConv(2).init(KEY, normal(1, 4, 4, 3))
