"""CutMix (Yun et al. 2019, arXiv:1905.04899)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ensmix.augment.mixer import Mixer, blend
from ensmix.core.component import NonNegative
from ensmix.core.types import Batch


@dataclasses.dataclass(frozen=True, kw_only=True)
class CutMix(Mixer):
    """Pastes in a box of the partner's image, of area `1 - lam` before the edges clip it.

    The targets are mixed by the area that is left.
    """

    short_name = "cutmix"
    needs_images = True

    alpha: NonNegative = 1.0

    def mix(
        self, key: PRNGKeyArray, batch: Batch, partners: Batch, lam: Float[Array, "B K"]
    ) -> Batch:
        def covered(length: int, centre: Float[Array, "B K"]) -> Bool[Array, "B K length"]:
            pixels = (jnp.arange(length, dtype=float)[None, None] + 0.5) / length
            return jnp.abs(pixels - centre[..., None]) < jnp.sqrt(1 - lam)[..., None] / 2

        # Drawn in this shape, so that each device makes the numbers for its own rows.
        centres = jax.random.uniform(key, (2, *lam.shape), minval=1e-7)
        rows, columns = map(covered, batch.inputs.shape[2:4], centres)
        kept = 1 - (rows[..., :, None] & columns[..., None, :]).astype(lam.dtype)
        return batch.replace(
            inputs=blend(kept, batch.inputs, partners.inputs),
            targets=blend(kept.mean(axis=(2, 3)), batch.targets, partners.targets),
        )
