"""How well each of several scores tells the test split from inputs of another kind."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from ensmix.core.component import PositiveInt
from ensmix.core.dataset import Dataset, Split, checksum
from ensmix.core.errors import InputError
from ensmix.data.source import DataSettings
from ensmix.data.splits import subset
from ensmix.data.unlabelled import read_unlabelled, source_named
from ensmix.evaluators.base import Evaluator, Findings
from ensmix.io.console import logger
from ensmix.metrics import LabelledPredictions, Predictions, diversity
from ensmix.metrics.detection import entropy, score_detection
from ensmix.predictors.base import FittedPredictor
from ensmix.predictors.distance import Distance, fit_distance
from ensmix.predictors.members import shown_scores

if TYPE_CHECKING:
    from ensmix.runtime.inference import Inference

_LEFT_OUT = "left_out"


class Sets(NamedTuple):
    own: Dataset
    others: Mapping[str, Split]


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutOfDomain(Evaluator[Sets]):
    short_name = "ood"

    data: tuple[str, ...] = ()
    """The sets to tell from the test split: folders, `.npz` files, data sources, or "left_out"."""
    size: PositiveInt | None = None
    """Use a random subset of at most this many inputs of each."""

    def prepare(self, data: Dataset, source: DataSettings) -> Sets | None:
        others: dict[str, Split] = {}
        for given in self.data:
            if (name := _short_name(given)) in others:
                raise InputError(f"ood.data has two sets that are called {name}. Rename one.")
            if given != _LEFT_OUT:
                others[name] = read_unlabelled(given, data.info, source, self.size)
            elif "test" in data.out_of_domain:
                others[name] = subset(data.out_of_domain["test"], self.size, source.seed)
            else:
                raise InputError(
                    f"ood.data has {_LEFT_OUT}, but no class was left out. Train with "
                    "data.in_domain_classes, or give other data."
                )
        return Sets(data, others) if others else None

    def downloads(self, source: DataSettings) -> Mapping[str, Callable[[], object]]:
        sources = {name: source_named(name, source) for name in self.data if name != _LEFT_OUT}
        return {name: found.read for name, found in sources.items() if found}

    def run(
        self,
        inputs: Sets,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        logger.info(f"Telling the test split from {', '.join(inputs.others)}.")
        model, splits, distance = predictor.model, inputs.own.splits, None
        if "distance" not in known["test"].scores and _can_fit_distance(predictor, inputs.own):
            distance = Distance().bind(
                model, fit_distance(model, splits["train"], inference.embeddings)
            )

        def scored(found: Predictions, split: Split) -> Predictions:
            if (logits := found.member_logits) is None:
                logits = inference.logits(model, split.inputs)
            scores = _scores(found, logits[..., : model.num_classes])
            if distance:
                answers = inference.log_predictions(distance, split)
                scores["distance"] = np.asarray(answers.scores["distance"])
            scores |= shown_scores(model, found.scores)
            return dataclasses.replace(found, member_logits=logits, scores=scores)

        inside = scored(known["test"], splits["test"])
        figures: dict[str, Any] = {}
        files = {"predictions/in_domain.npz": inside.as_arrays()}
        for name, split in inputs.others.items():
            outside = scored(inference.predict(predictor, split.inputs), split)
            by_score = {s: score_detection(inside.scores[s], v) for s, v in outside.scores.items()}
            figures[name] = {"count": len(split), "checksum": checksum(split), "scores": by_score}
            files[f"predictions/ood/{name}.npz"] = outside.as_arrays()
        return Findings(figures, files)


def _scores(found: Predictions, logits: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the scores by name. Each is higher for a less familiar input."""
    scores = {
        "max_probability": -found.confidence,
        "entropy": entropy(found.probs),
        "energy": -np.logaddexp.reduce(logits, axis=-1, dtype=np.float64).mean(axis=1),
    }
    if found.member_probs.shape[1] > 1:
        scores["mutual_information"] = diversity.uncertainties(found.member_probs)[1]
    return scores


def _can_fit_distance(predictor: FittedPredictor, data: Dataset) -> bool:
    """The distance needs the training split, and an ensemble that gives its features."""
    blank = jax.ShapeDtypeStruct((1, *data.info.input_shape), np.float32)
    return "train" in data.splits and jax.eval_shape(predictor.model.embedding, blank) is not None


def _short_name(given: str) -> str:
    """Names a set for the results and for a file, without revealing where the set is kept."""
    name = Path(given).absolute().name.removesuffix(".npz")
    return re.sub(r"[^\w.-]+", "_", name.rpartition(":")[2])
