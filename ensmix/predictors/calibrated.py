"""A predictor to act on: a temperature, prediction sets, and a threshold for referral."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np

from ensmix.core.component import Derived
from ensmix.core.dataset import DatasetInfo, OutOfFold, Split
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.metrics import LabelledPredictions, class_mix
from ensmix.metrics.promises import BY_CLASS, Promises
from ensmix.metrics.safeguards import Safeguards
from ensmix.metrics.temperature import helpful_temperature, log_scaled
from ensmix.predictors.base import Calibrator, FittingData, Predictor, State


@dataclasses.dataclass(frozen=True, kw_only=True)
class Calibrated(Promises, Calibrator):
    """Fits a temperature and the thresholds for prediction sets, referral and unfamiliar inputs.

    It uses the calibration split or, if there is none, the predictions that `train.folds` gives.
    """

    short_name = "calibrated"
    fitted_on = "calibration"

    rare: Derived[tuple[int, ...]] = ()
    """The classes that were rare in training, if it is fitted again on other data."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        super().check(ensemble, data)
        if "calibration" not in data.counts:
            raise InputError(
                "The calibrated predictor needs a calibration split, which this data lacks. Set "
                "train.folds, use the temperature predictor, or recalibrate the finished run."
            )
        for key in BY_CLASS:
            if (count := len(getattr(self, key))) not in (0, len(data.class_names)):
                raise InputError(
                    f"predictor.{key} has {count} values. Give one for each of the "
                    f"{len(data.class_names)} classes, in their order."
                )

    def fit(self, predictions: Prediction, held_out: Split, *, scales: bool = True) -> State:
        log_probs = np.asarray(predictions.log_probs)
        temperature = helpful_temperature(log_probs, held_out.labels) if scales else 1.0
        log_probs, state = log_scaled(log_probs, temperature), {}
        if self.class_shares and scales:
            offsets = class_mix.log_odds_change(held_out.labels, self.class_shares)[None]
            log_probs, state = log_scaled(log_probs + offsets, 1), {"offsets": np.float32(offsets)}
        scaled = LabelledPredictions(
            probs=np.exp(log_probs),
            member_probs=np.exp(predictions.members),
            scores=jax.device_get(predictions.scores),
            labels=held_out.labels,
        )
        fitted = Safeguards.fit(
            scaled,
            self,
            held_out.units,
            temperature=temperature,
            out_of_fold=isinstance(held_out, OutOfFold),
            rare=self.rare,
        )
        return state | fitted.as_state()

    def apply(self, state: State, predictions: Prediction) -> Prediction:
        scaled = predictions.log_probs / state["safeguards"]["temperature"]
        return predictions.replace(log_probs=jax.nn.log_softmax(scaled + state.get("offsets", 0)))


def prepare_with_safeguards(predictor: Predictor, model: Model, data: FittingData) -> State:
    """Prepares any predictor, so that a `Calibrated` stage keeps its promises wherever it stands.

    A wrapper around that stage changes the answers, so the thresholds are fitted again on those.
    """
    state = predictor.prepare(model, data)
    stage = next((part for part in predictor.parts() if isinstance(part, Calibrated)), None)
    if stage is None or stage is predictor:
        return state
    held_out = data.split(stage.fitted_on)
    answers = data.predict(predictor.bind(model, state), held_out)
    return state | stage.fit(answers, held_out, scales=False)
