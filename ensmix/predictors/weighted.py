"""Members weighted by how well they agree ("An Ensemble View on Mixup", section 5.3)."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Positive
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import State, Wrapper


@dataclasses.dataclass(frozen=True, kw_only=True)
class Weighted(Wrapper):
    """Weights each input's inner members k by `softmax(-sum_{j != k} CE(p_j, p_k) / T)`.

    Around `tt_mixup`, this is the paper's weighted TT-mixup.
    """

    short_name = "weighted"
    takes_vectors = True

    temperature: Positive = 1.0
    """T. As it grows, the weights become equal."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        super().check(ensemble, data)
        if self.inner.num_members(ensemble) < 2:
            raise InputError(
                "There is only one prediction to weight. Give the weighted predictor an inner one "
                "with several members, as in predictor.inner.name=tt_mixup."
            )

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        inner = self.inner.predict(model, state["inner"], key, inputs)
        probs = jnp.exp(inner.members)
        of_the_others = probs.sum(axis=1, keepdims=True) - probs
        agreement = (of_the_others * inner.members).sum(axis=-1, keepdims=True)
        log_weights = jax.nn.log_softmax(agreement / self.temperature, axis=1)
        return inner.replace(log_probs=jax.nn.logsumexp(inner.members + log_weights, axis=1))
