"""Batch norm over `[B, K, ..., channels]`, shared by the members or private to each.

Under `jax.jit` the statistics cover the whole batch on all devices, so a result does not depend
on how many there are.
"""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.layers.members import spread


class SharedBatchNorm(nn.Module):
    """One scale, offset and set of statistics for all members."""

    per_member: ClassVar[bool] = False

    use_running_average: bool | None = None
    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(
        self, x: Float[Array, "B K ... C"], use_running_average: bool | None = None
    ) -> Float[Array, "B K ... C"]:
        if x.ndim < 3:
            raise ValueError(f"Expected [batch, members, ..., channels], but got {x.shape}.")
        shape = (x.shape[1], x.shape[-1]) if self.per_member else (x.shape[-1],)
        prefix = "member_" if self.per_member else ""
        scale = self.param(f"{prefix}scale", nn.initializers.ones, shape)
        offset = self.param(f"{prefix}offset", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape)

        precise = x.astype(jnp.float32)
        if nn.merge_param("use_running_average", self.use_running_average, use_running_average):
            mean, var = running_mean.value, running_var.value
        else:
            axes = tuple(axis for axis in range(x.ndim - 1) if axis != 1 or not self.per_member)
            mean = precise.mean(axes)
            var = jnp.maximum(jnp.square(precise).mean(axes) - jnp.square(mean), 0)
            if not self.is_initializing():
                for running, now in ((running_mean, mean), (running_var, var)):
                    running.value = self.momentum * running.value + (1 - self.momentum) * now

        # One multiply-add an activation, which also keeps the backward pass to two sums.
        gain = scale * jax.lax.rsqrt(var + self.epsilon)
        y = precise * spread(gain, precise) + spread(offset - mean * gain, precise)
        return y.astype(x.dtype)


class SyncEnsembleBatchNorm(SharedBatchNorm):
    """SyncEnsemble BN: each member has its own scale, offset and statistics, `[K, channels]`.

    It is called like `flax.linen.BatchNorm`, and keeps its statistics in `batch_stats` too.
    """

    per_member: ClassVar[bool] = True


def normalised(x: Array, per_member: bool, train: bool, relu: bool, name: str) -> Array:
    """`Layers.norm`, with either kind."""
    y = (SyncEnsembleBatchNorm if per_member else SharedBatchNorm)(not train, name=name)(x)
    return nn.relu(y) if relu else y
