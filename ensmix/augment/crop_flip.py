"""The standard augmentation of small images."""

import dataclasses
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import below, uniform
from ensmix.augment.indexing import BY_GATHERS, Indexing, indexing_in
from ensmix.core.component import Count, Derived
from ensmix.core.context import Context
from ensmix.core.types import Batch, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class CropFlip(Augmentation):
    """Pads each image, crops it back to size at random, and mirrors half of them."""

    short_name = "crop_flip"
    needs_images = True

    padding: Count = 4
    """Pixels on each side."""
    fill: Literal["black", "reflect"] = "black"
    """What the padding holds."""
    flip: bool = True
    """Whether to mirror."""
    indexing: Derived[Indexing] = BY_GATHERS

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        return cls(indexing=indexing_in(context), **keys)

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        draws = uniform(key, (*batch.labels.shape, 3))
        corners = below(2 * self.padding + 1, draws[..., :2])
        images = jax.vmap(jax.vmap(self._crop))(batch.inputs, corners)
        if self.flip:
            mirrored = draws[..., 2, None, None, None] < 0.5
            images = jnp.where(mirrored, images[..., ::-1, :], images)
        return batch.replace(inputs=images)

    def _crop(self, image: Float[Array, "H W C"], corner: Int[Array, "2"]) -> Float[Array, "H W C"]:
        margins = (self.padding, self.padding)
        mode = "constant" if self.fill == "black" else "reflect"
        padded = jnp.pad(image, (margins, margins, (0, 0)), mode)
        return self.indexing.crop(padded, corner, image.shape)
