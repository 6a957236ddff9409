"""The cheapest test-time augmentation."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.model import Model
from ensmix.predictors.base import State, Wrapper
from ensmix.types import Prediction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mirror(Wrapper):
    """The mean of the inner predictions for an image and for its mirror image."""

    short_name = "mirror"
    needs_images = True

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B H W C"]
    ) -> Prediction:
        left, right = (
            self.inner.predict(model, state["inner"], key, images)
            for images in (inputs, inputs[:, :, ::-1])
        )
        return Prediction(
            log_probs=jnp.logaddexp(left.log_probs, right.log_probs) - math.log(2),
            members=jnp.logaddexp(left.members, right.members) - math.log(2),
            scores=jax.tree.map(lambda a, b: (a + b) / 2, left.scores, right.scores),
        )
