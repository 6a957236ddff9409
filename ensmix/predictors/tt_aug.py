"""Test-time augmentation."""

import dataclasses
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.fields import Count, PositiveInt, Seed
from ensmix.model import Model
from ensmix.predictors.base import State, Wrapper, mean_of
from ensmix.types import Prediction


@dataclasses.dataclass(frozen=True, kw_only=True)
class TTAug(Wrapper):
    """The mean of the inner predictions for random crops and flips, the same for every image."""

    short_name = "tt_aug"
    needs_images = True

    members: PositiveInt = 10
    padding: Count = 4
    fill: Literal["black", "reflect"] = "black"
    flip: bool = True
    """Mirror every second crop."""
    seed: Seed = 0

    @property
    def passes(self) -> int:
        return self.members * self.inner.passes

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B H W C"]
    ) -> Prediction:
        margins, (height, width) = (self.padding, self.padding), inputs.shape[1:3]
        mode = "constant" if self.fill == "black" else "reflect"
        padded = jnp.pad(inputs, ((0, 0), margins, margins, (0, 0)), mode)
        corners = np.random.RandomState(self.seed).randint(
            2 * self.padding + 1, size=(self.members, 2)
        )
        crops = [padded[:, top : top + height, left : left + width] for top, left in corners]
        crops = [crop[:, :, ::-1] if self.flip and k % 2 else crop for k, crop in enumerate(crops)]
        inner = self.on_variants(model, state, key, jnp.stack(crops, axis=1))
        return mean_of(inner.log_probs, inner.scores)
