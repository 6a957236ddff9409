"""AugMix (Hendrycks et al. 2020, arXiv:1912.02781), without its Jensen-Shannon loss."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import jax
import jax.numpy as jnp
from annotated_types import Interval, MinLen
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ensmix.augment import image_ops, rand_augment
from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import below, dirichlet, symmetric_beta, uniform
from ensmix.augment.indexing import BY_GATHERS, Indexing, Planes, indexing_in
from ensmix.core.component import Derived, Positive, PositiveInt
from ensmix.core.context import Context
from ensmix.core.types import Batch, PyTree

_LOWEST_LEVEL = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugMix(Augmentation):
    """`m x + (1 - m) sum_i w_i chain_i(x)`, with `w ~ Dirichlet(c)` and `m ~ Beta(c, c)`.

    Each chain is a random sequence of operations. Every example and member draws its own.
    """

    short_name = "augmix"
    needs_images = True

    operations: Annotated[tuple[image_ops.Operation, ...], MinLen(1)] = image_ops.OPERATIONS
    """What a chain draws from."""
    severity: Annotated[float, Interval(ge=_LOWEST_LEVEL, le=10)] = 3.0
    """Each operation's level is drawn from Uniform(0.1, severity)."""
    chains: PositiveInt = 3
    """Chains blended with the image."""
    max_depth: PositiveInt = 3
    """A chain has from one to this many operations."""
    concentration: Positive = 1.0
    """c, for both distributions."""
    clean_member: bool = False
    """Leave member 0's images as they are."""
    policy: Literal["augmix", "randaugment"] = "augmix"
    """With "randaugment", its operations at magnitude 10 replace `operations` and `severity`."""
    map_rows: Derived[Callable[[Callable], Callable]] = jax.vmap
    indexing: Derived[Indexing] = BY_GATHERS

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        return cls(map_rows=context.map_rows, indexing=indexing_in(context), **keys)

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        chain_key, weight_key, blend_key = jax.random.split(key, 3)
        rows, c = batch.labels.shape, self.concentration

        def blend_chains(image: Planes, weights: Array, chains: tuple) -> Array:
            chained = self.map_rows(functools.partial(self._run_chain, image))(*chains)
            terms = [w * x.astype(jnp.float32) for w, x in zip(weights, chained, strict=True)]
            return functools.reduce(jnp.add, terms)

        pixels = jnp.round(jnp.clip(batch.inputs, 0, 1) * 255).astype(jnp.uint8)
        weights = dirichlet(weight_key, jnp.full((*rows, self.chains), c))
        mixed = self.map_rows(self.map_rows(blend_chains))(
            jnp.moveaxis(pixels, -1, 2), weights, self._draw_chains(chain_key, rows)
        )
        mixed = jnp.moveaxis(mixed, 2, -1) / 255
        kept = symmetric_beta(blend_key, jnp.full((*rows, 1, 1, 1), c))
        if self.clean_member:
            kept = kept.at[:, 0].set(1)
        return batch.replace(inputs=jnp.clip(kept * batch.inputs + (1 - kept) * mixed, 0, 1))

    def _draw_chains(self, key: PRNGKeyArray, rows: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """Draws operations, levels and signs, each `[B, K, chains, max_depth]`."""
        draws = uniform(key, (*rows, self.chains, 4, self.max_depth))
        for_operation, for_depth, for_level, for_sign = jnp.unstack(draws, axis=-2)
        numbers = [image_ops.OPERATIONS.index(name) for name in self.operations]
        allowed = jnp.array(numbers if self.policy == "augmix" else range(rand_augment.COUNT))
        position = jnp.broadcast_to(jnp.arange(self.max_depth), for_depth.shape)
        in_use = position <= below(self.max_depth, for_depth[..., :1])
        return (
            jnp.where(in_use, allowed[below(len(allowed), for_operation)], image_ops.IDENTITY),
            _LOWEST_LEVEL + (self.severity - _LOWEST_LEVEL) * for_level,
            jnp.where(for_sign < 0.5, 1.0, -1.0),
        )

    def _run_chain(
        self,
        image: Planes,
        operations: Int[Array, " depth"],
        levels: Float[Array, " depth"],
        signs: Float[Array, " depth"],
    ) -> Planes:
        def link(image: Planes, drawn: tuple[Array, Array, Array]) -> tuple[Planes, None]:
            operation, level, sign = drawn
            if self.policy == "randaugment":
                return rand_augment.apply_operation(image, operation, sign, self.indexing), None
            return image_ops.apply_operation(image, operation, level, sign, self.indexing), None

        return jax.lax.scan(link, image, (operations, levels, signs))[0]
