"""The ordinary prediction of an ensemble."""

import dataclasses
import math

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.model import Model
from ensmix.predictors.base import Predictor
from ensmix.types import Prediction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Members(Predictor):
    """The mean of the members' probabilities."""

    short_name = "members"

    def predict(self, state: Model, key: PRNGKeyArray, inputs: Float[Array, "B ..."]) -> Prediction:
        members = jax.nn.log_softmax(state.logits(inputs)[..., : state.num_classes])
        log_mean = jax.nn.logsumexp(members, axis=1) - math.log(members.shape[1])
        return Prediction(log_probs=log_mean, members=members)
