"""The standard augmentation of photographs (Szegedy et al. 2015, arXiv:1409.4842)."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp
from annotated_types import Ge, Interval
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import uniform
from ensmix.core.component import PositiveInt
from ensmix.core.types import Batch, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResizedCrop(Augmentation):
    """Stretches a random rectangle of each image to one size, and mirrors half of them.

    It is two matrix products, so it needs no gather on any platform.
    """

    short_name = "resized_crop"
    needs_images = True

    size: PositiveInt | None = None
    """The side of the result; by default the images keep their size."""
    least_area: Annotated[float, Interval(gt=0, le=1)] = 0.08
    """The rectangle's share of the image is uniform between this and 1."""
    most_stretch: Annotated[float, Ge(1)] = 4 / 3
    """Its aspect ratio is log-uniform up to this, either way. A side that overflows is cut."""
    flip: bool = True
    """Whether to mirror."""

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        draws = uniform(key, (*batch.labels.shape, 5))
        return batch.replace(inputs=jax.vmap(jax.vmap(self._crop))(batch.inputs, draws))

    def _crop(
        self, image: Float[Array, "H W C"], draws: Float[Array, "5"]
    ) -> Float[Array, "h w C"]:
        for_area, for_ratio, for_top, for_left, for_flip = draws
        side = jnp.sqrt(self.least_area + (1 - self.least_area) * for_area)
        stretch = self.most_stretch ** (for_ratio - 0.5)
        rows = self._interpolation_matrix(image.shape[0], side * stretch, for_top)
        columns = self._interpolation_matrix(image.shape[1], side / stretch, for_left)
        if self.flip:
            columns = jnp.where(for_flip < 0.5, columns[::-1], columns)
        return jnp.einsum("hy,yxc,wx->hwc", rows, image, columns)

    def _interpolation_matrix(
        self, length: int, share: Array, place: Array
    ) -> Float[Array, "out length"]:
        """Returns the matrix that linearly interpolates a window over `share` of an axis.

        `place`, from 0 to 1, moves the window from one end of the axis to the other.
        """
        size, share = self.size or length, jnp.minimum(share, 1)
        centres = (jnp.arange(size, dtype=jnp.float32) + 0.5) / size
        source = (length * (place * (1 - share) + share * centres) - 0.5).clip(0, length - 1)
        distance = source[:, None] - jnp.arange(length, dtype=jnp.float32)[None]
        return jnp.maximum(1 - jnp.abs(distance), 0)
