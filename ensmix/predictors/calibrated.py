"""A predictor to act on: a temperature, prediction sets, and a threshold for referral."""

import dataclasses
from typing import Annotated

import flax.linen as nn
import jax
import numpy as np
from annotated_types import Interval

from ensmix.core.dataset import DatasetInfo, OutOfFold, Split
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.metrics import LabelledPredictions, class_mix
from ensmix.metrics.safeguards import Safeguards
from ensmix.metrics.temperature import helpful_temperature, log_scaled
from ensmix.predictors.base import Calibrator, FittingData, Predictor, State


@dataclasses.dataclass(frozen=True, kw_only=True)
class Calibrated(Calibrator):
    """Fits a temperature and the thresholds for prediction sets, referral and unfamiliar inputs.

    It uses the calibration split or, if there is none, the predictions that `train.folds` gives.
    """

    short_name = "calibrated"
    fitted_on = "calibration"

    coverage: Annotated[float, Interval(gt=0, lt=1)] = 0.9
    """How often a prediction set should hold the true class."""
    per_class: bool = False
    """Promise `coverage` for each class."""
    max_error: Annotated[float, Interval(ge=1e-4, lt=1)] = 0.05
    """The error limit among unreferred predictions."""
    per_class_error: bool = False
    """Promise `max_error` for each predicted class."""
    class_shares: tuple[Annotated[float, Interval(ge=0, le=1)], ...] = ()
    """The share of each class that is expected in use. By default, as in the labelled data."""
    false_alarms: Annotated[float, Interval(gt=0, lt=1)] = 0.01
    """The share of ordinary inputs to call unfamiliar, if the inner predictor gives a distance."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        super().check(ensemble, data)
        if "calibration" not in data.counts:
            raise InputError(
                "The calibrated predictor needs a calibration split, which this data lacks. Set "
                "train.folds, use the temperature predictor, or recalibrate the finished run."
            )
        if self.class_shares and len(self.class_shares) != len(data.class_names):
            raise InputError(
                f"predictor.class_shares has {len(self.class_shares)} values. Give one for each of "
                f"the {len(data.class_names)} classes, in their order."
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
        is_out_of_fold = isinstance(held_out, OutOfFold)
        fitted = self.thresholds(scaled, held_out.units, temperature, out_of_fold=is_out_of_fold)
        return state | fitted.as_state()

    def thresholds(
        self,
        held_out: LabelledPredictions,
        units: np.ndarray | None,
        temperature: float,
        *,
        out_of_fold: bool,
    ) -> Safeguards:
        """Fits the thresholds to predictions that already have the `temperature` applied."""
        return Safeguards.fit(
            held_out,
            units,
            coverage=self.coverage,
            per_class=self.per_class,
            max_error=self.max_error,
            per_class_error=self.per_class_error,
            class_shares=self.class_shares,
            false_alarms=self.false_alarms,
            temperature=temperature,
            out_of_fold=out_of_fold,
        )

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
