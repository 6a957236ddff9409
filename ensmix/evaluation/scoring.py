"""Fits a predictor to a trained model and scores it. Nothing here writes a file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from clu import parameter_overview

from ensmix.config.experiment import Experiment
from ensmix.config.identity import evaluation_keys
from ensmix.core.component import check_images
from ensmix.core.dataset import Dataset, DatasetInfo, checksum
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.io.attempts import DownloadError
from ensmix.io.console import logger
from ensmix.metrics import LabelledPredictions, class_mix, drift
from ensmix.metrics.figures import headline, summarise
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.base import FittedPredictor
from ensmix.predictors.calibrated import prepare_with_safeguards
from ensmix.runs.run import make_inference
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.inference import Inference
from ensmix.runtime.processes import (
    all_or_none,
    any_process,
    check_same_everywhere,
    from_lead,
    is_multiprocess,
)
from ensmix.runtime.vector_cache import VectorCache
from ensmix.stored.names import predictions_file
from ensmix.stored.results import Results, TestData, check_results, names_of_tests

_MANY_PASSES = 4


@dataclasses.dataclass(frozen=True)
class ScoringPlan:
    """What is to be measured, and on which data. It is known before the weights are."""

    experiment: Experiment
    dataset: Dataset
    inference: Inference
    data_name: str = ""
    """What the results call the test data, if it is not the experiment's own."""
    prepared: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """What each evaluator that is switched on has prepared."""
    missing: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The evaluators whose files cannot be downloaded, each with the reason."""

    @property
    def test_data(self) -> TestData:
        name = self.data_name or self.experiment.data.name
        return {"name": name, "checksum": checksum(self.dataset.splits["test"])}


@dataclasses.dataclass(frozen=True)
class Scores:
    results: Results
    files: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """The predictions and the evaluators' findings, by the names of their files."""


def caching_inference(experiment: Experiment, devices: Devices) -> Inference:
    """Returns an `Inference` that encodes whole data sets quickly, and caches their vectors."""
    # Processes that found different vectors in a cache would fall out of step.
    keeps_vectors = not is_multiprocess()
    cache = VectorCache(experiment.data_settings.folder / "vectors" if keeps_vectors else None)
    return dataclasses.replace(make_inference(experiment, devices), cache=cache, may_round=True)


def with_evaluators(plan: ScoringPlan, *, after_training: bool = False) -> ScoringPlan:
    """Lets each evaluator get ready, which may download files or refuse the experiment."""
    experiment = plan.experiment
    check_same_everywhere("other test data", plan.test_data)
    check_same_everywhere("another config", [evaluation_keys(experiment), experiment.evaluate])
    prepared, missing = {}, {}
    for name, evaluator in experiment.evaluators.items():
        if evaluator.only_after_training and not after_training:
            continue
        inputs, failure = None, None
        with all_or_none():
            try:
                inputs = evaluator.prepare(plan.dataset, experiment.data_settings)
            except DownloadError as error:
                failure = str(error)
        if any_process(failure is not None):  # Every process takes part in measuring, or none does.
            missing[name] = failure or "Another process cannot get a file into its data folder."
        elif inputs is not None:
            prepared[name] = inputs
    return dataclasses.replace(plan, prepared=prepared, missing=missing)


def warn_of_missing(plan: ScoringPlan) -> None:
    for name, reason in plan.missing.items():
        logger.warning(
            f"The {name} figures are left out. {reason} `ensmix download` fetches it from any "
            "machine that has a network and shares that folder. Then run this again: it adds the "
            "figures, and does not train again."
        )


def check_predictor(plan: ScoringPlan, ensemble: nn.Module, encoded: DatasetInfo) -> None:
    """Refuses a predictor that cannot work with this ensemble, or with this data."""
    experiment, predictor = plan.experiment, plan.experiment.make_predictor()
    check_images(plan.dataset.info.input_shape, experiment.data.name, *predictor.parts())
    if experiment.train.folds:  # Out-of-fold predictions stand in for these splits.
        counts = dict.fromkeys(("validation", "calibration"), encoded.counts["train"])
        encoded = dataclasses.replace(encoded, counts=counts | encoded.counts)
    for part in predictor.parts():
        if part.needs_validation and "validation" not in encoded.counts:
            raise InputError(
                f"{type(part).__name__} is fitted on validation data, but this run holds none "
                "out. Train with data.hold_out=always and a data.validation_size above 0."
            )
    predictor.check(ensemble, encoded)


def fit_predictor(experiment: Experiment, model: Model, splits: FittingSplits) -> FittedPredictor:
    predictor = experiment.make_predictor()
    if (passes := predictor.passes) > _MANY_PASSES:
        logger.info(
            f"This predictor passes each input through the model {passes} times, so scoring "
            f"takes {passes} times as long. A smaller data.test_size or shift.size shortens it."
        )
    state = prepare_with_safeguards(predictor, model, splits)
    return predictor.bind(model, from_lead(jax.device_get(state)))


def score(
    plan: ScoringPlan,
    predictor: FittedPredictor,
    train_seconds: float,
    fitted_on: FittingSplits | None = None,
) -> Scores:
    """Predicts each held-out split, and runs the evaluators.

    With `fitted_on`, the results also describe the examples that the predictor was fitted on.
    """
    dataset, safeguards = plan.dataset, predictor.safeguards
    known = {
        name: _refuse_nans(plan.inference.predict_split(predictor, split))
        for name, split in dataset.splits.items()
        if name != "train"
    }
    saved = known | {"test": known["test"].take(tested_rows(dataset, safeguards))}
    results: dict[str, Any] = {name: summarise(of_split) for name, of_split in saved.items()}
    ensemble = predictor.model.ensemble
    if ensemble.size == 1 or predictor.predictor.num_members(ensemble) != ensemble.size:
        for figures in (figures for figures in results.values() if "diversity" in figures):
            figures["diversity"]["collapsed"] = None  # They are views of an input, not networks.
    if fitted_on and fitted_on.folds:
        known["out_of_fold"] = saved["out_of_fold"] = fitted_on.out_of_fold(predictor)
        results["out_of_fold"] = headline(known["out_of_fold"])
    if safeguards:
        results["safeguards"] = safeguards.as_results(saved["test"])
    if safeguards and fitted_on and len(dataset.info.input_shape) == 3:
        held_out = fitted_on.split("calibration")
        rows = class_mix.rows_in_mix(held_out.labels, safeguards.class_shares.tolist())
        results["usual_pixels"] = drift.usual_pixels(held_out.take(rows).inputs)
    parameters = parameter_overview.count_parameters(predictor.model.variables["params"])
    results |= {"data": plan.test_data, "warnings": [*dataset.info.warnings]}
    if further := names_of_tests(results)[1:]:
        results["test_checksums"] = {name: checksum(dataset.splits[name]) for name in further}
    if dataset.info.bursts:
        results["bursts"] = dataclasses.asdict(dataset.info.bursts)
    results["cost"] = {"parameters": int(parameters), "train_seconds": train_seconds}
    files = {predictions_file(name): of_split.as_arrays() for name, of_split in saved.items()}
    return run_evaluators(plan, predictor, known, Scores(check_results(results), files))


def run_evaluators(
    plan: ScoringPlan,
    predictor: FittedPredictor,
    known: Mapping[str, LabelledPredictions],
    scores: Scores,
) -> Scores:
    """Adds the findings of each prepared evaluator that `scores` does not have yet."""
    results = {key: value for key, value in scores.results.items() if key != "missing"}
    files = dict(scores.files)
    for name in [name for name in plan.prepared if name not in results]:
        evaluator = plan.experiment.evaluators[name]
        cache = plan.inference.cache if evaluator.keeps_vectors else None
        inference = dataclasses.replace(plan.inference, cache=cache)
        findings = evaluator.run(plan.prepared[name], inference, predictor, known)
        results |= {} if findings.figures is None else {name: findings.figures}
        files |= findings.files
    if missing := [name for name in plan.missing if name not in results]:
        results["missing"] = missing
    return Scores(check_results(results), files)


def tested_rows(dataset: Dataset, safeguards: Safeguards | None) -> np.ndarray:
    """Thins a run's own test split to any class shares that are expected in use."""
    shares = safeguards.class_shares.tolist() if safeguards and "train" in dataset.splits else ()
    return class_mix.rows_in_mix(dataset.splits["test"].labels, shares)


def _refuse_nans(predictions: LabelledPredictions) -> LabelledPredictions:
    """A NaN would otherwise count as an answer of the first class."""
    if count := np.isnan(predictions.probs).any(axis=1).sum():
        raise InputError(
            f"{count:,} of {len(predictions.probs):,} predictions are not a number. Copy or export "
            "the model again if its weights are damaged, or else mend its inputs or its predictor."
        )
    return predictions
