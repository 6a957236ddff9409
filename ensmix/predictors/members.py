"""The ordinary prediction of an ensemble."""

import dataclasses

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.model import Model
from ensmix.predictors.base import Predictor, State
from ensmix.types import Prediction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Members(Predictor):
    """The mean of the members' probabilities, by their weights if the ensemble learned any."""

    short_name = "members"

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        members = jax.nn.log_softmax(model.logits(inputs)[..., : model.num_classes])
        log_mean = jax.nn.logsumexp(members + model.log_weights[None, :, None], axis=1)
        return Prediction(log_probs=log_mean, members=members)
