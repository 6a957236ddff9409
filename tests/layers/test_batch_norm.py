import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ensmix.layers import BatchEnsembleConv, SyncEnsembleBatchNorm
from ensmix.layers.batch_norm import SharedBatchNorm, groups_in


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("layer", "axis", "prefix"),
    [(SharedBatchNorm, -1, ""), (SyncEnsembleBatchNorm, (1, -1), "member_")],
)
def test_agrees_with_flax(layer, axis, prefix, frozen):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(6, 3, 4, 4, 5)) + np.arange(3).reshape(3, 1, 1, 1)).astype(np.float32)
    flax_norm = nn.BatchNorm(frozen, axis, momentum=0.9, epsilon=1e-5)
    theirs = jax.tree.map(
        lambda leaf: rng.uniform(0.5, 2, leaf.shape).astype(np.float32),
        flax_norm.init(jax.random.key(0), x),
    )
    scale, bias = theirs["params"]["scale"], theirs["params"]["bias"]
    ours = theirs | {"params": {f"{prefix}scale": scale, f"{prefix}offset": bias}}

    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5),
        layer(frozen).apply(ours, x, mutable="batch_stats"),
        flax_norm.apply(theirs, x, mutable="batch_stats"),
    )


def test_each_group_of_rows_is_normalised_as_if_it_were_the_batch():
    x = np.random.default_rng(0).normal(np.arange(6).reshape(6, 1, 1), size=(6, 3, 5)).astype("f")
    y, variables = jax.jit(SharedBatchNorm(False, groups=3).init_with_output)(jax.random.key(0), x)
    _, updated = SharedBatchNorm(False, groups=3).apply(variables, x, mutable="batch_stats")
    groups = x.reshape(3, 6, 5)
    np.testing.assert_allclose(y.reshape(3, 6, 5), stats.zscore(groups, axis=1), atol=1e-3)
    variance = groups.var(axis=1).mean(axis=0)
    np.testing.assert_allclose(updated["batch_stats"]["var"], 0.9 + 0.1 * variance, atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "groups"), [(128, 8), (100, 4), (30, 2), (33, 1), (16, 8), (8, 4), (2, 1), (1, 1)]
)
def test_eight_groups_become_as_many_as_fit_the_batch(rows, groups):
    assert groups_in(rows, 8) == groups


class Unit(nn.Module):
    """Two convolutions around a norm, so that r comes before it and s after it."""

    norm: nn.Module

    @nn.compact
    def __call__(self, x):
        return BatchEnsembleConv(4, name="after")(self.norm(BatchEnsembleConv(5, name="before")(x)))


def plain_unit(params, x, groups, relu):
    """From each member's whole kernels, and the textbook's batch norm."""

    def conv(x, layer):
        kernels = jnp.einsum("hwcd,kc,kd->khwcd", layer["kernel"], layer["s"], layer["r"])
        of_a_member = functools.partial(
            jax.lax.conv_general_dilated,
            window_strides=(1, 1),
            padding="SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        return jax.vmap(of_a_member, (1, 0), 1)(x, kernels)

    offset, scale = (value for _, value in sorted(params["norm"].items()))
    axes = (0, 1, 2, 3) if scale.ndim == 1 else (0, 2, 3)
    parts = jnp.split(conv(x, params["before"]), groups)
    y = jnp.concatenate(
        [
            (a - a.mean(axes, keepdims=True)) / jnp.sqrt(a.var(axes, keepdims=True) + 1e-5)
            for a in parts
        ]
    )
    y = y * scale.reshape(1, -1, 1, 1, 5) + offset.reshape(1, -1, 1, 1, 5)
    return conv(nn.relu(y) if relu else y, params["after"])


@pytest.mark.parametrize(
    ("kind", "groups", "relu"),
    [(SharedBatchNorm, 4, True), (SharedBatchNorm, 1, False), (SyncEnsembleBatchNorm, 1, True)],
)
def test_values_and_gradients_are_those_of_the_plain_formula(kind, groups, relu):
    rng, unit = np.random.default_rng(0), Unit(kind(False, groups=groups, relu=relu))
    x, weights = (rng.normal(size=(8, 3, 4, 6, n)).astype(np.float32) for n in (2, 4))
    variables = jax.tree.map(
        lambda leaf: rng.normal(size=leaf.shape).astype(np.float32),
        jax.eval_shape(unit.init, jax.random.key(0), x),
    )

    def ours(params, x):
        return unit.apply(variables | {"params": params}, x, mutable="batch_stats")[0]

    def both_passes(function):
        y, pullback = jax.vjp(function, variables["params"], x)
        return y, pullback(weights)

    plain = functools.partial(plain_unit, groups=groups, relu=relu)
    jax.tree.map(  # A member's own norm undoes its r, whose gradient is then mostly rounding.
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4 * np.abs(b).max(initial=10)),
        *(jax.jit(both_passes, static_argnums=0)(function) for function in (ours, plain)),
    )
