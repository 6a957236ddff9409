"""The data that a run offers to a predictor that is being fitted."""

import dataclasses
import functools
from collections.abc import Mapping

import jax
import numpy as np

from ensmix.core.dataset import FITTING_SPLITS, Folds, OutOfFold, Split
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.metrics import LabelledPredictions
from ensmix.predictors.base import Calibrator, FittedPredictor, Predictor, uncalibrated
from ensmix.runtime.inference import Inference, on_host, with_labels

# A run with folds needs to hold nothing out, and one without them uses what it did hold out.
_STAND_INS = {
    "validation": "out_of_fold",
    "calibration": "out_of_fold",
    "out_of_fold": "validation",
}


@dataclasses.dataclass(frozen=True)
class FittingSplits:
    """A `FittingData`. With `folds`, it also offers the training split as "out_of_fold"."""

    splits: Mapping[str, Split]
    inference: Inference
    folds: Folds | None = None
    _out_of_fold: dict[Predictor, Prediction] = dataclasses.field(default_factory=dict, init=False)

    @functools.cached_property
    def offered(self) -> dict[str, Split]:
        offered = {name: self.splits[name] for name in FITTING_SPLITS if name in self.splits}
        if self.folds is not None:
            train = offered["train"]
            offered["out_of_fold"] = OutOfFold(
                train.inputs, train.labels, train.groups, self.folds.units
            )
        return offered

    def split(self, name: str) -> Split:
        for choice in (name, _STAND_INS.get(name)):
            if choice in self.offered:
                return self.offered[choice]
        raise InputError(
            f"The predictor asks for the {name} split. It may use {' or '.join(self.offered)}."
        )

    def predict(self, predictor: FittedPredictor, split: Split) -> Prediction:
        if not isinstance(split, OutOfFold):
            return self.inference.log_predictions(predictor, split)
        if isinstance(stage := predictor.predictor, Calibrator):
            inner = self.predict(uncalibrated(predictor), split)
            return jax.device_get(jax.jit(stage.apply)(predictor.state, inner))
        if stage not in self._out_of_fold:
            self._out_of_fold[stage] = self._predict_folds(stage, predictor.model, split)
        return self._out_of_fold[stage]

    def out_of_fold(self, predictor: FittedPredictor) -> LabelledPredictions:
        train = self.offered["out_of_fold"]
        return with_labels(on_host(self.predict(predictor, train)), train)

    def features(self, model: Model, split: Split) -> np.ndarray:
        return self.inference.features(model, split)

    def embeddings(self, model: Model, split: Split) -> np.ndarray:
        return self.inference.embeddings(model, split)

    def _predict_folds(self, predictor: Predictor, model: Model, train: Split) -> Prediction:
        """Prepares the predictor anew for each fold, since it too may learn from training data."""
        assert self.folds is not None
        parts = []
        for fold, variables in enumerate(self.folds.variables):
            held, own = self.folds.fold_of == fold, model.replace(variables=variables)
            others = FittingSplits({**self.splits, "train": train.take(~held)}, self.inference)
            bound = predictor.bind(own, predictor.prepare(own, others))
            parts.append(self.inference.log_predictions(bound, train.take(held)))
        place = np.argsort(np.argsort(self.folds.fold_of, kind="stable"))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[place], *parts)
