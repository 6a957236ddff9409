"""The contract of a predictor."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.dataset import Split
from ensmix.metrics import LabelledPredictions
from ensmix.model import Model
from ensmix.types import PredictFn, Prediction

State = dict[str, Any]


class FittingData(Protocol):
    """What a predictor may learn from. The test split is not on offer."""

    def split(self, name: str) -> Split:
        """The split "train" or "validation"."""

    def predict(self, predictor: PredictFn, split: Split) -> LabelledPredictions:
        """Runs what `Predictor.bind` gives over a split."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predictor(abc.ABC):
    """Makes predictions with a trained model. Only `predict` is required."""

    needs_images: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False

    def prepare(self, model: Model, data: FittingData) -> State:
        """What `predict` needs beside the model, as nested dictionaries of arrays.

        It is stored with the run, which can then predict without its data set.
        """
        return {}

    @abc.abstractmethod
    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        """Runs under `jax.jit`, and should be differentiable in `inputs`."""

    def bind(self, model: Model, state: State) -> PredictFn:
        """`predict` with its state, as a pytree: new weights do not make it compile again."""
        return _Bound(model, state, self)

    def parts(self) -> Iterator["Predictor"]:
        """This predictor, and any inside it."""
        yield self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wrapper(Predictor):
    """A predictor around another. The config gives that one under `inner`; so does the state."""

    supplied: ClassVar[tuple[str, ...]] = ("inner",)

    inner: Predictor

    def prepare(self, model: Model, data: FittingData) -> State:
        return {"inner": self.inner.prepare(model, data)}

    def parts(self) -> Iterator[Predictor]:
        yield self
        yield from self.inner.parts()


class _Bound(struct.PyTreeNode):
    model: Model
    state: State
    predictor: Predictor = struct.field(pytree_node=False)

    def __call__(self, key: PRNGKeyArray, inputs: Float[Array, "B ..."]) -> Prediction:
        return self.predictor.predict(self.model, self.state, key, inputs)
