"""The contract of a predictor."""

import abc
import dataclasses
from collections.abc import Callable

from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.dataset import Dataset
from ensmix.model import Model
from ensmix.types import PredictFn, Prediction, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predictor(abc.ABC):
    """Makes predictions with a trained model. Only `predict` is required."""

    def prepare(self, model: Model, data: Callable[[], Dataset]) -> PyTree:
        """The state that `predict` works from: by default, the model.

        The data is read only if `data` is called, so most runs predict without their data set.
        """
        return model

    @abc.abstractmethod
    def predict(
        self, state: PyTree, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        """Runs under `jax.jit`, and should be differentiable in `inputs`."""

    def bind(self, model: Model, data: Callable[[], Dataset]) -> PredictFn:
        """`predict` with its state, as a pytree: new weights do not make it compile again."""
        return _Bound(self.prepare(model, data), self)


class _Bound(struct.PyTreeNode):
    state: PyTree
    predictor: Predictor = struct.field(pytree_node=False)

    def __call__(self, key: PRNGKeyArray, inputs: Float[Array, "B ..."]) -> Prediction:
        return self.predictor.predict(self.state, key, inputs)
