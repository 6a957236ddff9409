"""A model soup (Wortsman et al. 2022, arXiv:2203.05482)."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Count
from ensmix.core.dataset import DatasetInfo, to_float
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction, PyTree
from ensmix.predictors.base import FittingData, State, Wrapper

_BATCH_SIZE = 128


@dataclasses.dataclass(frozen=True, kw_only=True)
class Soup(Wrapper):
    """One network with the mean of the members' weights. They must have had a shared start."""

    short_name = "soup"

    batches: Count = 50
    """Training batches that then renew batch norm's statistics."""

    def num_members(self, ensemble: nn.Module) -> int:
        return self.inner.num_members(ensemble.one_member())

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        if ensemble.size < 2 or ensemble.one_member() is None:
            raise InputError(
                "A soup averages two or more separate networks. Train with ensemble.name=deep "
                "and an ensemble.size of 2 or more."
            )
        self.inner.check(ensemble.one_member(), data)

    def prepare(self, model: Model, data: FittingData) -> State:
        mean = {
            collection: jax.tree.map(lambda *leaves: np.mean(leaves, axis=0), *members.values())
            for collection, members in jax.device_get(model.variables).items()
        }
        soup, train = _single_network(model, mean), data.split("train")
        update = jax.jit(lambda soup, inputs: soup.with_statistics_of(to_float(inputs)))
        random = np.random.RandomState(0)
        for _ in range(self.batches if "batch_stats" in mean else 0):
            soup = update(soup, train.inputs[random.randint(len(train), size=_BATCH_SIZE)])
        return super().prepare(soup, data) | {"variables": soup.variables}

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        return self.inner.predict(
            _single_network(model, state["variables"]), state["inner"], key, inputs
        )


def _single_network(model: Model, variables: PyTree) -> Model:
    return model.replace(variables=variables, ensemble=model.ensemble.one_member())
