"""Mixup whose targets are only as soft as the ensemble's calibration asks."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.mixer import blend, draw_mixing_weights, partners
from ensmix.core.component import Positive
from ensmix.core.types import Batch, Problem
from ensmix.metrics import LabelledPredictions

Softness = Float[Array, ""]
_LEAST_SOFTNESS = 0.02


@dataclasses.dataclass(frozen=True, kw_only=True)
class SharpenedMixup(Augmentation):
    """Mixes every input by `lam`, but its target by `sigmoid(logit(lam) / softness)`.

    The softness runs from 0, the dominant label alone, to 1, which is Mixup. It starts at 0, and
    after each epoch moves against the ensemble's validation gap.
    """

    short_name = "sharpened_mixup"

    alpha: Positive = 1.0
    """`lam` is drawn from Beta(alpha, alpha)."""
    rate: Positive = 4.0
    """How far the softness moves for a gap of 1."""

    def init(self, problem: Problem) -> Softness:
        return jnp.zeros(())

    def apply(self, state: Softness, key: PRNGKeyArray, batch: Batch) -> Batch:
        lam = draw_mixing_weights(key, jnp.full(batch.labels.shape, self.alpha))
        sharpened = jax.nn.sigmoid(logit(lam) / jnp.maximum(state, _LEAST_SOFTNESS))
        return batch.replace(
            inputs=blend(lam, batch.inputs, partners(batch.inputs)),
            targets=blend(sharpened, batch.targets, partners(batch.targets)),
        )

    def adapt(self, state: Softness, validation: LabelledPredictions) -> np.ndarray:
        gap = np.mean(validation.classes == validation.labels) - validation.confidence.mean()
        return np.clip(np.asarray(state) - self.rate * gap, 0, 1)

    def summary(self, state: Softness) -> dict[str, ArrayLike]:
        return {"softness": state}
