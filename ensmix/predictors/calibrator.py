"""The contract of a calibrator: a stage that corrects the answers of any predictor."""

import abc
import dataclasses
from typing import ClassVar

from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.dataset import Split
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import FittedPredictor, FittingData, State, Wrapper


@dataclasses.dataclass(frozen=True, kw_only=True)
class Calibrator(Wrapper):
    """Sees only predictions, never the model, so it can be fitted again on any labelled data."""

    takes_vectors = True
    fitted_on: ClassVar[str]
    """The split that a run fits it on."""

    @abc.abstractmethod
    def fit(self, predictions: Prediction, held_out: Split) -> State:
        """Learns from the predictions for `held_out`, scores included. Runs on the host."""

    @abc.abstractmethod
    def apply(self, state: State, predictions: Prediction) -> Prediction:
        """Corrects a batch of predictions. Runs under `jax.jit`."""

    def after(self, inner: FittedPredictor, data: FittingData, held_out: Split) -> State:
        """The state of this stage after a predictor that is already fitted."""
        return {"inner": inner.state} | self.fit(data.predict(inner, held_out), held_out)

    def prepare(self, model: Model, data: FittingData) -> State:
        inner = self.inner.bind(model, self.inner.prepare(model, data))
        return self.after(inner, data, data.split(self.fitted_on))

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        return self.apply(state, self.inner.predict(model, state["inner"], key, inputs))


def uncalibrated(bound: FittedPredictor) -> FittedPredictor:
    """The predictor without its last stage, if that is a calibrator."""
    if isinstance(bound.predictor, Calibrator):
        return bound.predictor.inner.bind(bound.model, bound.state["inner"])
    return bound
