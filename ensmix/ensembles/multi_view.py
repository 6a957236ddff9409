"""A BatchEnsemble whose members are kept apart by what they are shown."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import Count
from ensmix.ensembles.batch_ensemble import BatchEnsemble


class MultiView(BatchEnsemble):
    """Each member has its own fixed view of every image: moved a little, mirrored, or both.

    Shared kernels make the same mistakes on the same pixels, and other mistakes a pixel away.
    A member also trains on its view, so nothing is assumed about which changes keep a class.
    """

    short_name = "multi_view"
    needs_images: ClassVar[bool] = True

    mirror: bool = True
    """Members come in pairs, of which the second sees the first one's view mirrored."""
    offset: Count = 1
    """The views are moved along the diagonal by 0, 1, -1, 2, ... times this many pixels."""

    def __call__(self, inputs: Float[Array, "B K H W C"], *, train: bool) -> Float[Array, "B K D"]:
        views = [self._view(inputs[:, member], member) for member in range(self.size)]
        return super().__call__(jnp.stack(views, axis=1), train=train)

    def _view(self, images: Float[Array, "B H W C"], member: int) -> Float[Array, "B H W C"]:
        place, mirrored = divmod(member, 2) if self.mirror else (member, 0)
        steps = (place + 1) // 2 if place % 2 else -place // 2
        moved = _shift_images(images, steps * self.offset)
        return jnp.flip(moved, axis=2) if mirrored else moved


def _shift_images(images: Float[Array, "B H W C"], pixels: int) -> Float[Array, "B H W C"]:
    """Shifts images up and left by `pixels`, which may be negative. Reflection fills the gap."""
    (height, width), start = images.shape[1:3], max(0, pixels)
    margins = (max(0, -pixels), start)
    padded = jnp.pad(images, ((0, 0), margins, margins, (0, 0)), "reflect")
    return padded[:, start : start + height, start : start + width]
