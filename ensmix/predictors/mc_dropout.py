"""MC-dropout (Gal and Ghahramani 2016, arXiv:1506.02142)."""

import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import PositiveInt
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import Predictor, State, mean_of
from ensmix.predictors.members import mixture


@dataclasses.dataclass(frozen=True, kw_only=True)
class MCDropout(Predictor):
    """The mean over dropout masks, the same for every input. Batch norm is as in prediction.

    For a rank-1 Bayesian network, each mask is also a draw of its factors.
    """

    short_name = "mc_dropout"
    takes_vectors = True

    members: PositiveInt = 10
    """The number of masks."""

    @property
    def passes(self) -> int:
        return self.members

    def num_members(self, ensemble: nn.Module) -> int:
        return self.members

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        key, blank = jax.random.key(0), jnp.zeros((1, ensemble.size, *data.input_shape))

        def operations(**keys: PRNGKeyArray) -> int:
            init = functools.partial(ensemble.init, {"params": key, **keys}, train=False)
            return len(jax.make_jaxpr(init)(blank).eqns)

        if operations(dropout=key) == operations():
            raise InputError(
                "MC-dropout needs dropout, but network.dropout is 0 or the network has no block "
                "that uses it. Train with network.dropout=0.1, or choose another predictor."
            )

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        logits = jax.jit(Model.logits)  # So that the network is traced once, not for each mask.
        masked = [
            mixture(logits(model, inputs, mask_key), model.log_weights, model.num_classes)
            for mask_key in jax.random.split(key, self.members)
        ]
        stacked = jax.tree.map(lambda *parts: jnp.stack(parts, axis=1), *masked)
        return mean_of(stacked.log_probs, stacked.scores)
