"""Test-time augmentation."""

import dataclasses
from typing import Any, Literal, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Count, Derived, PositiveInt, Seed
from ensmix.core.context import Context
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import State, Wrapper, mean_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class TTAug(Wrapper):
    """The mean of the inner predictions for random crops and flips, the same for every image."""

    short_name = "tt_aug"
    needs_images = True

    trained_crop: Derived[tuple[int, str, bool]] = (0, "black", False)
    """The run's own padding, fill and flip. Each stands in for a key below that is None."""
    members: PositiveInt = 10
    """The number of crops."""
    padding: Count | None = None
    """Pixels on each side. This, `fill` and `flip` are by default as in training."""
    fill: Literal["black", "reflect"] | None = None
    """What the padding holds."""
    flip: bool | None = None
    """Mirror every second crop."""
    seed: Seed = 0
    """Draws the crops."""

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        return cls(trained_crop=context.trained_crop, **keys)

    @property
    def passes(self) -> int:
        return self.members * self.inner.passes

    def num_members(self, ensemble: nn.Module) -> int:
        return self.members

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        super().check(ensemble, data)
        padding, _, flip = self._crop
        if not padding and not flip:
            raise InputError(
                "TT-Aug would neither crop nor flip. It follows the run's augment.crop_flip unless "
                "told otherwise: set predictor.padding or predictor.flip."
            )

    @property
    def _crop(self) -> tuple[Any, ...]:
        pairs = zip((self.padding, self.fill, self.flip), self.trained_crop, strict=True)
        return tuple(trained if own is None else own for own, trained in pairs)

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B H W C"]
    ) -> Prediction:
        (padding, fill, flip), (height, width) = self._crop, inputs.shape[1:3]
        margins = (padding, padding)
        mode = "constant" if fill == "black" else "reflect"
        padded = jnp.pad(inputs, ((0, 0), margins, margins, (0, 0)), mode)
        corners = np.random.RandomState(self.seed).randint(2 * padding + 1, size=(self.members, 2))
        crops = [padded[:, top : top + height, left : left + width] for top, left in corners]
        crops = [jnp.flip(crop, 2) if flip and k % 2 else crop for k, crop in enumerate(crops)]
        inner = self.on_variants(model, state, key, jnp.stack(crops, axis=1))
        return mean_of(inner.log_probs, inner.scores)
