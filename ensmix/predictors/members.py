"""The ordinary prediction of an ensemble."""

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import PositiveInt
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import Predictor, State

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Members(Predictor):
    """The mean of the members' probabilities, by their weights if the ensemble learned any."""

    short_name = "members"
    takes_vectors = True

    first: PositiveInt | None = None
    """Use only this many of the members."""

    def num_members(self, ensemble: nn.Module) -> int:
        return self.first or ensemble.size

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        if self.first and self.first > ensemble.size:
            raise InputError(
                f"predictor.first is {self.first}, but ensemble.size is {ensemble.size}. Lower it."
            )

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        return self.of_logits(model, model.logits(inputs))

    def of_logits(self, model: Model, logits: Float[Array, "B K outputs"]) -> Prediction:
        log_weights = jax.nn.log_softmax(model.log_weights[: self.first])
        return mixture(logits[:, : self.first], log_weights, model.num_classes)


def mixture(
    logits: Float[Array, "B K outputs"], log_weights: Float[Array, " K"], num_classes: int
) -> Prediction:
    """Returns the members' weighted mean. The classes' probabilities leave out extra outputs.

    If there are any, as for Ex-mixup-v2, the score "epistemic" is their probability among all
    outputs, and "aleatoric" is the entropy over the classes alone.
    """
    members = jax.nn.log_softmax(logits[..., :num_classes])
    scores = {}
    if logits.shape[-1] > num_classes:
        by_member = {
            "epistemic": jax.nn.softmax(logits)[..., num_classes:].sum(axis=-1),
            "aleatoric": -(jnp.exp(members) * members).sum(axis=-1),
        }
        scores = {
            name: jnp.matmul(values, jnp.exp(log_weights), precision="highest")
            for name, values in by_member.items()
        }
    return Prediction(jax.nn.logsumexp(members + log_weights[None, :, None], 1), members, scores)


def shown_scores(model: Model, scores: Mapping[str, T]) -> dict[str, T]:
    """Returns the scores under the names that answers and exports give them.

    There "epistemic" is the members' mutual information, so the extra class has another name.
    """
    renamed = {"epistemic": "extra_class"} if model.ensemble.num_outputs > model.num_classes else {}
    return {renamed.get(name, name): values for name, values in scores.items()}
