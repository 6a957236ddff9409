"""Scores a trained model, and writes all that a finished run holds beside its weights."""

import dataclasses
import shlex
from collections.abc import Mapping
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
from clu import parameter_overview

from ensmix.config import build
from ensmix.config.experiment import Experiment
from ensmix.config.identity import evaluation_keys
from ensmix.core.dataset import Dataset, DatasetInfo, checksum
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.evaluation.photos import write_about_photos
from ensmix.evaluators.base import Findings
from ensmix.io.attempts import DownloadError
from ensmix.io.console import say
from ensmix.metrics import LabelledPredictions, class_mix
from ensmix.metrics.audit import Suspect
from ensmix.metrics.figures import headline, summarise
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.base import Bound, Predictor
from ensmix.predictors.calibrated import fitted_with_safeguards
from ensmix.report import audit
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import AUDIT
from ensmix.runs.run import Run
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.inference import Inference
from ensmix.runtime.processes import all_or_none, check_alike, from_lead, in_any, on_lead, several
from ensmix.runtime.vector_cache import VectorCache

_MANY_PASSES = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scorer:
    experiment: Experiment
    inference: Inference
    predictor: Predictor
    dataset: Dataset
    data: Mapping[str, str]
    """The name and checksum of the test split, so that only like is compared with like."""
    measured: Mapping[str, Any]
    """What each evaluator that is switched on has prepared."""
    missing: Mapping[str, str]
    """For each one whose files cannot be downloaded, why not."""

    @classmethod
    def prepare(
        cls, experiment: Experiment, devices: Devices, dataset: Dataset, data_name: str = ""
    ) -> Self:
        """Lets each evaluator get ready. It needs no weights."""
        test = checksum(dataset.splits["test"])
        check_alike("other test data", test)
        check_alike("another config", [evaluation_keys(experiment), experiment.evaluate])
        measured, missing = _prepare_evaluators(experiment, dataset)
        return cls(
            experiment=experiment,
            inference=caching_inference(experiment, devices),
            predictor=build.predictor(experiment),
            dataset=dataset,
            data={"name": data_name or experiment.data.name, "checksum": test},
            measured=measured,
            missing=missing,
        )

    def check_predictor(self, ensemble: nn.Module, members_data: DatasetInfo) -> None:
        """Refuses a predictor that cannot work with this ensemble, or with this data."""
        build.check_images(self.dataset.info, self.experiment.data.name, *self.predictor.parts())
        if self.experiment.train.folds:  # Out-of-fold predictions stand in for these.
            counts = dict.fromkeys(("validation", "calibration"), members_data.counts["train"])
            members_data = dataclasses.replace(members_data, counts=counts | members_data.counts)
        for part in self.predictor.parts():
            if part.needs_validation and "validation" not in members_data.counts:
                raise InputError(
                    f"{type(part).__name__} is fitted on validation data, but this run holds none "
                    "out. Train with data.hold_out=always and a data.validation_size above 0."
                )
        self.predictor.check(ensemble, members_data)

    def fit_predictor(self, model: Model, splits: FittingSplits) -> Bound:
        if (passes := self.predictor.passes) > _MANY_PASSES:
            say(
                f"This predictor passes each input through the model {passes} times, so scoring "
                f"takes {passes} times as long. A smaller data.test_size or shift.size shortens it."
            )
        state = fitted_with_safeguards(self.predictor, model, splits)
        return self.predictor.bind(model, from_lead(jax.device_get(state)))

    def say_missing(self, run: RunFolder | None = None) -> None:
        """What the results lack, and how to add it. `run` is given if they are a run's own."""
        other = f", or `ensmix evaluate {shlex.quote(str(run.path))}`" if run else ""
        for name, reason in self.missing.items():
            say(
                f"warning: The {name} figures are left out. {reason} `ensmix download` fetches it "
                "from any machine that has a network and shares that folder. Then give this "
                f"command again{other}: it adds the figures, and does not train again."
            )

    def write(
        self,
        folder: RunFolder,
        predictor: Bound,
        train_seconds: float,
        fitted_on: FittingSplits | None = None,
    ) -> dict[str, Findings]:
        """`results.json` goes last: it marks the folder as finished."""
        folder.write_predictor_state(predictor.state)
        predictions = {
            name: without_nans(self.inference.predict_split(predictor, split))
            for name, split in self.dataset.splits.items()
            if name != "train"
        }
        tested = predictions["test"].take(tested_rows(self.dataset, predictor.safeguards))
        results: dict[str, Any] = {}
        for name, of_split in (predictions | {"test": tested}).items():
            folder.write_predictions(name, of_split)
            results[name] = summarise(of_split)
        if fitted_on:
            known = dict(predictions)
            if fitted_on.folds:
                known["out_of_fold"] = fitted_on.out_of_fold(predictor)
                folder.write_predictions("out_of_fold", known["out_of_fold"])
                results["out_of_fold"] = headline(known["out_of_fold"])
            results |= write_about_photos(folder, self.dataset, self.inference, predictor, known)
        parameters = parameter_overview.count_parameters(predictor.model.variables["params"])
        results |= safeguarded(predictor.safeguards, tested)
        results["data"] = dict(self.data)
        results["cost"] = {"parameters": int(parameters), "train_seconds": train_seconds}
        findings = {name: self.measure(name, predictor, predictions) for name in self.measured}
        self.add(folder, results | {"missing": list(self.missing)}, findings)
        return findings

    def measure(
        self, name: str, predictor: Bound, known: Mapping[str, LabelledPredictions]
    ) -> Findings:
        evaluator = self.experiment.evaluators[name]
        cache = self.inference.cache if evaluator.keeps_vectors else None
        inference = dataclasses.replace(self.inference, cache=cache)
        return evaluator.run(self.measured[name], inference, predictor, known)

    def add(
        self, folder: RunFolder, results: Mapping[str, Any], findings: Mapping[str, Findings]
    ) -> None:
        """Writes `results` with `findings`. Any earlier `results.json` stays until the last."""
        whole = {key: value for key, value in results.items() if key != "missing"}
        for name, found in findings.items():
            whole[name] = found.figures
            for file, content in found.files.items():
                folder.write_findings(file, content)
        if missing := [name for name in results["missing"] if name not in findings]:
            whole["missing"] = missing
        safeguards = Safeguards.in_state(folder.read_predictor_state())
        folder.write_report(report_of(Run(folder.path, results=whole), self.dataset, safeguards))
        folder.write_results(whole)


def caching_inference(experiment: Experiment, devices: Devices) -> Inference:
    # Processes that found different vectors in a cache would fall out of step.
    keeps_vectors = build.encoder(experiment) is not None and not several()
    cache = VectorCache(experiment.data_settings.folder / "vectors" if keeps_vectors else None)
    return dataclasses.replace(build.inference(experiment, devices), cache=cache)


def tested_rows(dataset: Dataset, safeguards: Safeguards | None) -> np.ndarray:
    """A run's own test split is thinned to any class shares that are expected in use."""
    shares = safeguards.class_shares.tolist() if safeguards and "train" in dataset.splits else ()
    return class_mix.rows_in_mix(dataset.splits["test"].labels, shares)


def without_nans(predictions: LabelledPredictions) -> LabelledPredictions:
    """Refuses them otherwise, since a NaN would count as an answer of the first class."""
    if count := np.isnan(predictions.probs).any(axis=1).sum():
        raise InputError(
            f"{count:,} of {len(predictions.probs):,} predictions are not a number. Copy or export "
            "the model again if its weights are damaged, or else mend its inputs or its predictor."
        )
    return predictions


def safeguarded(safeguards: Safeguards | None, test: LabelledPredictions) -> dict[str, Any]:
    """The part of the results that says what a predictor promises, and how that fares."""
    if safeguards is None:
        return {}
    return {"safeguards": safeguards.as_json() | {"test": safeguards.measured(test)}}


def _prepare_evaluators(
    experiment: Experiment, dataset: Dataset
) -> tuple[dict[str, Any], dict[str, str]]:
    measured, missing = {}, {}
    for name, evaluator in experiment.evaluators.items():
        inputs, failure = None, None
        with all_or_none():
            try:
                inputs = evaluator.prepare(dataset, experiment.data_settings)
            except DownloadError as error:
                failure = str(error)
        if in_any(failure is not None):  # Every process takes part in measuring, or none does.
            missing[name] = failure or "Another process cannot get a file into its data folder."
        elif inputs is not None:
            measured[name] = inputs
    return measured, missing


@on_lead
def report_of(run: Run, dataset: Dataset | None, safeguards: Safeguards | None) -> str:
    from ensmix.report.page import run_page  # Matplotlib would delay the first step.

    if dataset is None:
        return run_page(run, None, safeguards)
    tested = dataset.splits["test"].take(tested_rows(dataset, safeguards))
    kept = run.folder.read_findings(AUDIT)["suspects"] if "audit" in run.results else []
    suspects = audit.sections([Suspect(**one) for one in kept], dataset) if kept else ()
    return run_page(run, tested.inputs, safeguards, suspects)
