"""AugMix (Hendrycks et al. 2020, arXiv:1912.02781), without its Jensen-Shannon loss."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp
from annotated_types import Interval, MinLen
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ensmix.augment import image_ops
from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import dirichlet, symmetric_beta
from ensmix.fields import Positive, PositiveInt
from ensmix.types import Batch, PyTree

_LOWEST_LEVEL = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugMix(Augmentation):
    """`m x + (1 - m) sum_i w_i chain_i(x)`, with `w ~ Dirichlet(c)` and `m ~ Beta(c, c)`.

    Each chain is a random sequence of operations. Every example and member draws its own.
    """

    short_name = "augmix"
    needs_images = True

    operations: Annotated[tuple[image_ops.Operation, ...], MinLen(1)] = image_ops.OPERATIONS
    severity: Annotated[float, Interval(ge=_LOWEST_LEVEL, le=10)] = 3.0
    """Each operation's level is drawn from Uniform(0.1, severity)."""
    chains: PositiveInt = 3
    max_depth: PositiveInt = 3
    """A chain has from one to this many operations."""
    concentration: Positive = 1.0
    """c, for both distributions."""
    clean_member: bool = False
    """Leave member 0's images as they are."""

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        chain_key, weight_key, blend_key = jax.random.split(key, 3)
        rows, c = batch.labels.shape, self.concentration

        pixels = jnp.round(jnp.clip(batch.inputs, 0, 1) * 255).astype(jnp.uint8)
        each_chain = jax.vmap(_run_chain, in_axes=(None, 0, 0, 0))
        chained = jax.vmap(jax.vmap(each_chain))(pixels, *self._draw_chains(chain_key, rows))

        weights = dirichlet(weight_key, jnp.full((*rows, self.chains), c))
        mixed = (weights[..., None, None, None] * chained.astype(jnp.float32)).sum(axis=2) / 255
        kept = symmetric_beta(blend_key, jnp.full((*rows, 1, 1, 1), c))
        if self.clean_member:
            kept = kept.at[:, 0].set(1)
        return batch.replace(inputs=jnp.clip(kept * batch.inputs + (1 - kept) * mixed, 0, 1))

    def _draw_chains(self, key: PRNGKeyArray, rows: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """Operations, levels and signs, each `[B, K, chains, max_depth]`."""
        operation_key, depth_key, level_key, sign_key = jax.random.split(key, 4)
        shape = (*rows, self.chains, self.max_depth)
        allowed = jnp.array([image_ops.OPERATIONS.index(name) for name in self.operations])
        depths = jax.random.randint(depth_key, (*shape[:-1], 1), 1, self.max_depth + 1)
        in_use = jnp.broadcast_to(jnp.arange(self.max_depth), shape) < depths
        return (
            jnp.where(in_use, jax.random.choice(operation_key, allowed, shape), image_ops.IDENTITY),
            jax.random.uniform(level_key, shape, minval=_LOWEST_LEVEL, maxval=self.severity),
            jax.random.rademacher(sign_key, shape, jnp.float32),
        )


def _run_chain(
    image: image_ops.Image,
    operations: Int[Array, " depth"],
    levels: Float[Array, " depth"],
    signs: Float[Array, " depth"],
) -> image_ops.Image:
    for operation, level, sign in zip(operations, levels, signs, strict=True):
        image = image_ops.apply_operation(image, operation, level, sign)
    return image
