"""cA and cE: the means of 75 separate figures. The examples are never pooled for them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ensmix.core.component import PositiveInt
from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.core.dataset import Dataset
from ensmix.core.errors import InputError
from ensmix.data.shift.generated import generated_sets
from ensmix.data.shift.sets import CorruptedSets, published_folder, published_name
from ensmix.data.source import DataSettings
from ensmix.data.splits import subset
from ensmix.evaluators.base import Evaluator, Findings
from ensmix.io.console import logger, with_progress
from ensmix.metrics import LabelledPredictions, calibration, noise
from ensmix.metrics.figures import figures
from ensmix.metrics.noise import Estimate
from ensmix.metrics.predictions import VIEWS
from ensmix.predictors.base import FittedPredictor
from ensmix.stored.names import SHIFT

if TYPE_CHECKING:
    from ensmix.runtime.inference import Inference


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shift(Evaluator[CorruptedSets]):
    short_name = "shift"

    source: Literal["none", "published", "generated"] = "none"
    """The corrupted images to score on: CIFAR-10-C or CIFAR-100-C, or made from the test split."""
    split: Literal["test", "validation"] = "test"
    """The split that generated sets are made from. To tune a method, choose "validation"."""
    size: PositiveInt | None = None
    """Use a stratified subset of at most this many images in each of the 75 sets."""
    dir: str | None = None
    """The folder of the published files; by default it is in `data.dir`, or is downloaded."""
    save: bool = False
    """Save the predictions for each corruption, as `predictions/shift/NAME.npz`."""

    def prepare(self, data: Dataset, source: DataSettings) -> CorruptedSets | None:
        """Fetches or makes the sets. One kind never stands in for the other."""
        if self.dir and self.source != "published":
            raise InputError(
                f"shift.dir is set, but shift.source is {self.source}. Set it to published."
            )
        can_be_made = self.source != "published" and self.split in data.splits
        if self.source != "none" and self.split == "validation" and not can_be_made:
            raise InputError(
                "shift.split is validation. That needs shift.source=generated, and a run that "
                "holds a validation split out, as with data.hold_out=always."
            )
        if self.source == "published":
            folder = Path(self.dir).expanduser() if self.dir else published_folder(source)
            return CorruptedSets.open(folder, data.info, self.size, source.seed)
        if self.source == "generated":
            chosen = subset(data.splits[self.split], self.size, source.seed)
            return generated_sets(chosen, data.info, source.data_folder, source.seed)
        return None

    def downloads(self, source: DataSettings) -> Mapping[str, Callable[[], object]]:
        if self.source != "published" or self.dir:
            return {}
        return {published_name(source): lambda: published_folder(source)}

    def run(
        self,
        inputs: CorruptedSets,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        logger.info(f"Scoring 75 {inputs.source} corruptions of {inputs.count:,} images.")
        files: dict[str, Mapping[str, Any]] = {}

        def predict(name: str) -> LabelledPredictions:
            found = inference.predict_split(predictor, inputs.read(name))
            if self.save:
                severity = {"severity": np.repeat(SEVERITIES, inputs.count)}
                files[f"predictions/shift/{name}.npz"] = found.as_arrays() | severity
            return found

        (summary, detail), described = tally(predict), inputs.describe() | {"split": self.split}
        return Findings(described | summary, files | {SHIFT: described | detail})


def tally(predict: Callable[[str], LabelledPredictions]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the summary for `results.json`, and the content of `shift.json`.

    `predict` gives the predictions for one corruption, severity after severity.
    """
    sets: dict[tuple[str, int], dict[str, _Scored]] = {}
    for name in with_progress(CORRUPTIONS, len(CORRUPTIONS), "Corruptions"):
        predictions = predict(name)
        count = len(predictions.labels) // len(SEVERITIES)
        for position, severity in enumerate(SEVERITIES):
            views = predictions.take(slice(position * count, (position + 1) * count)).views()
            sets[name, severity] = {view: _Scored(*views[view], count) for view in VIEWS}

    def at(severity: int, view: str) -> dict[str, Any]:
        scored = [sets[name, severity][view] for name in CORRUPTIONS]
        bins = calibration.pooled([one.bins for one in scored])
        return _mean(scored) | {"bins": {key: array.tolist() for key, array in vars(bins).items()}}

    summary = {view: _mean([scored[view] for scored in sets.values()]) for view in VIEWS}
    return summary, {
        "severities": [{"severity": s} | {view: at(s, view) for view in VIEWS} for s in SEVERITIES],
        "sets": [
            {"corruption": name, "severity": severity} | {v: scored[v].figures for v in VIEWS}
            for (name, severity), scored in sets.items()
        ],
    }


class _Scored:
    """What is kept of one set, once its predictions are dropped."""

    def __init__(self, probs: np.ndarray, labels: np.ndarray, count: int) -> None:
        self.bins = calibration.by_confidence(probs, labels)
        self.figures = figures(probs, labels) | {"ece_floor": noise.ece_floor(self.bins, count)}
        classes, confidence = calibration.most_probable(probs)
        self.ece = noise.ece(confidence, classes == labels, count)


def _mean(scored: Sequence[_Scored]) -> dict[str, Any]:
    keys: Mapping[str, float] = scored[0].figures
    means = {key: float(np.mean([one.figures[key] for one in scored])) for key in keys}
    return means | Estimate.mean([one.ece for one in scored]).interval("ece")
