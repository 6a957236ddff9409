"""Batch norm over `[B, K, ..., channels]`, shared by the members or private to each.

A group is a stretch of the batch and not a device, so a result does not depend on how many
devices there are. Where each device holds whole groups, their statistics need no communication.
"""

import dataclasses
import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.layers.members import spread

Activations = Float[Array, "B K ... C"]


class SharedBatchNorm(nn.Module):
    """One scale, offset and set of statistics for all members."""

    per_member: ClassVar[bool] = False

    use_running_average: bool | None = None
    momentum: float = 0.9
    epsilon: float = 1e-5
    _: dataclasses.KW_ONLY
    groups: int = 1
    """Training takes statistics in this many equal parts of the batch, or as many as fit."""
    relu: bool = False
    """Whether a ReLU follows."""

    @nn.compact
    def __call__(self, x: Activations, use_running_average: bool | None = None) -> Activations:
        if x.ndim < 3:
            raise ValueError(f"Expected [batch, members, ..., channels], but got {x.shape}.")
        shape = (x.shape[1], x.shape[-1]) if self.per_member else (x.shape[-1],)
        prefix = "member_" if self.per_member else ""
        scale = self.param(f"{prefix}scale", nn.initializers.ones, shape)
        offset = self.param(f"{prefix}offset", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape)

        def gain_and_shift(mean: Array, var: Array) -> tuple[Array, Array]:
            gain = scale * jax.lax.rsqrt(var + self.epsilon)
            return gain, offset - mean * gain

        precise = x.astype(jnp.float32)
        if nn.merge_param("use_running_average", self.use_running_average, use_running_average):
            of_all = gain_and_shift(running_mean.value, running_var.value)
            gain, shift = (spread(values, precise) for values in of_all)
            y = precise * gain + shift
            return (nn.relu(y) if self.relu else y).astype(x.dtype)

        # Every sum over the activations keeps `[B, K, C]`, so that XLA takes several in one pass.
        # What follows is tiny, and stacked, since each small sum would be a kernel of its own.
        pixels = tuple(range(2, x.ndim - 1))
        by_row = jnp.stack([a.mean(pixels, keepdims=True) for a in (precise, jnp.square(precise))])
        by_group = by_row.reshape(2, groups_in(len(x), self.groups), -1, *shape)
        mean, mean_square = by_group.mean(axis=2)
        var = jnp.maximum(mean_square - jnp.square(mean), 0)
        if not self.is_initializing():
            for running, now in ((running_mean, mean), (running_var, var)):
                running.value = self.momentum * running.value + (1 - self.momentum) * now.mean(0)

        of_groups = jnp.stack(jax.vmap(gain_and_shift)(mean, var))
        gain, shift = jnp.broadcast_to(of_groups[:, :, None], by_group.shape).reshape(by_row.shape)
        y = _rectified(precise, gain, shift) if self.relu else precise * gain + shift
        return y.astype(x.dtype)


class SyncEnsembleBatchNorm(SharedBatchNorm):
    """SyncEnsemble BN: each member has its own scale, offset and statistics, `[K, channels]`.

    It is called like `flax.linen.BatchNorm`, and keeps its statistics in `batch_stats` too.
    """

    per_member: ClassVar[bool] = True


def normalised(
    x: Array, per_member: bool, train: bool, relu: bool, name: str, groups: int
) -> Array:
    """Implements `Layers.norm` with either kind. SyncEnsemble BN always spans the whole batch."""
    kind = (
        SyncEnsembleBatchNorm if per_member else functools.partial(SharedBatchNorm, groups=groups)
    )
    return kind(not train, relu=relu, name=name)(x)


def groups_in(rows: int, wanted: int) -> int:
    """Returns the largest divisor of `wanted` that splits the rows into equal groups of 2 or more.

    A divisor keeps the groups in step with the devices. One example has no batch statistics.
    """
    fitting = (n for n in range(1, rows // 2 + 1) if wanted % n == rows % n == 0)
    return max(fitting, default=1)


@jax.custom_jvp
def _rectified(x: Activations, gain: Array, shift: Array) -> Activations:
    return jnp.maximum(x * gain + shift, 0)


@_rectified.defjvp
def _rectified_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """The backward pass needs the ReLU's mask in two passes over the activations.

    Given the same mask in both, XLA writes out the masked gradient and reads it back. Given two
    spellings of it, each pass makes its own from values that it reads anyway.
    """
    (x, gain, shift), (dx, dgain, dshift) = primals, tangents
    through_x = jnp.where(x * gain > -shift, dx * gain, 0)
    through_statistics = jnp.where(x * gain + shift > 0, x * dgain + dshift, 0)
    return _rectified(x, gain, shift), through_x + through_statistics
