"""Temperature scaling (Guo et al. 2017, arXiv:1706.04599)."""

import dataclasses

import jax
import numpy as np

from ensmix.core.dataset import Split
from ensmix.core.types import Prediction
from ensmix.metrics.temperature import best_temperature
from ensmix.predictors.base import Calibrator, State


@dataclasses.dataclass(frozen=True, kw_only=True)
class Temperature(Calibrator):
    """`softmax(log(p) / T)` of the inner prediction p, with the T of least validation NLL.

    The members stay as they are: the mean of calibrated members would be underconfident.
    """

    short_name = "temperature"
    needs_validation = True
    fitted_on = "validation"

    def fit(self, predictions: Prediction, held_out: Split) -> State:
        temperature = best_temperature(np.asarray(predictions.log_probs), held_out.labels)
        return {"temperature": np.array(temperature, np.float32)}

    def apply(self, state: State, predictions: Prediction) -> Prediction:
        scaled = jax.nn.log_softmax(predictions.log_probs / state["temperature"])
        return predictions.replace(log_probs=scaled)
