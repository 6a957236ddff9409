"""Scores a trained model, and writes all that a finished run holds beside its weights."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax

from ensmix import build, inference
from ensmix.console import say
from ensmix.data.splits import stratified_split
from ensmix.dataset import DatasetInfo, Split, checksum
from ensmix.errors import InputError
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.figures import summarise
from ensmix.model import Model
from ensmix.predictors import Predictor
from ensmix.runtime.devices import Devices
from ensmix.runtime.folder import RunFolder
from ensmix.runtime.record import RunRecord
from ensmix.shift.generated import generated_sets
from ensmix.shift.published import published_folder
from ensmix.shift.sets import CorruptedSets
from ensmix.shift.tally import tally
from ensmix.types import PredictFn, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scorer:
    record: RunRecord
    devices: Devices
    predictor: Predictor
    data_name: str
    splits: Mapping[str, Split]
    """Those to score: "test" and, if there is one, "validation"."""
    shift: CorruptedSets | None

    @classmethod
    def prepare(
        cls, record: RunRecord, devices: Devices, splits: Mapping[str, Split], data_name: str = ""
    ) -> Self:
        """Checks the predictor, and fetches or makes the corrupted sets. It needs no weights."""
        return cls(
            record=record,
            devices=devices,
            predictor=build.predictor(record.config, record.dataset),
            data_name=data_name or record.config["data"]["name"],
            splits={name: splits[name] for name in ("test", "validation") if name in splits},
            shift=corrupted_sets(record.config, record.dataset, splits["test"]),
        )

    @property
    def data(self) -> dict[str, str]:
        """What the test figures are measured on, so that only like is compared with like."""
        return {"name": self.data_name, "checksum": checksum(self.splits["test"])}

    def predict(self, predictor: PredictFn, split: Split) -> LabelledPredictions:
        batch_size = self.record.config["evaluate"]["batch_size"]
        return inference.predict_split(predictor, split, self.devices, batch_size)

    def fit_predictor(self, model: Model, own_splits: Mapping[str, Split]) -> PyTree:
        """The predictor's state. `own_splits` are those that the model was trained with."""
        return jax.device_get(self.predictor.prepare(model, _Offer(own_splits, self.predict)))

    def write(
        self,
        folder: RunFolder,
        model: Model,
        state: PyTree,
        history: Sequence[Mapping[str, Any]],
    ) -> None:
        """`results.json` goes last: it marks the folder as finished."""
        from ensmix.report.outcome import Outcome  # Matplotlib would delay the first step.
        from ensmix.report.page import run_page

        predictor = self.predictor.bind(model, state)
        folder.write_predictor_state(state)
        results: dict[str, Any] = {}
        for name, split in self.splits.items():
            folder.write_predictions(name, predictions := self.predict(predictor, split))
            results[name] = summarise(predictions)
        if (shift := self.shift) is not None:
            say(f"Scoring 75 {shift.source} corruptions of {shift.count:,} images.")
            summary, detail = tally(lambda name: self.predict(predictor, shift.read(name)))
            results["shift"] = shift.describe() | summary
            folder.write_shift(shift.describe() | detail)
        results["data"] = self.data
        results["cost"] = {
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(model.variables["params"])),
            "train_seconds": sum(epoch["seconds"] for epoch in history),
        }
        folder.write_report(run_page(Outcome.gather(folder, self.record, results, history)))
        folder.write_results(results)


def corrupted_sets(
    config: Mapping[str, Any], data: DatasetInfo, test: Split
) -> CorruptedSets | None:
    """The sets that the section `shift` asks for. One kind never stands in for the other."""
    settings, source = build.settings(config, "shift"), build.component(config, "data")
    if settings.dir and settings.source != "published":
        raise InputError(
            f"shift.dir is set, but shift.source is {settings.source}. Set it to published."
        )
    if settings.source == "published":
        folder = Path(settings.dir).expanduser() if settings.dir else published_folder(source)
        return CorruptedSets.open(folder, data, settings.size, source.seed)
    if settings.source == "generated":
        chosen, _ = stratified_split(test, settings.size or len(test), source.seed)
        return generated_sets(chosen, data, source.folder, source.seed)
    return None


@dataclasses.dataclass(frozen=True)
class _Offer:
    """The `FittingData` of a run."""

    splits: Mapping[str, Split]
    run_over: Callable[[PredictFn, Split], LabelledPredictions]

    def split(self, name: str) -> Split:
        if name == "test" or name not in self.splits:
            offered = " or ".join(sorted(self.splits.keys() - {"test"}))
            raise InputError(f"The predictor asks for the {name} split. It may use {offered}.")
        return self.splits[name]

    def predict(self, predictor: PredictFn, split: Split) -> LabelledPredictions:
        return self.run_over(predictor, split)
