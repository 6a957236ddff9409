"""The metrics of the ensemble-view paper's Table 2, and its maps of the plane."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ensmix.core.component import NonNegative, PositiveInt
from ensmix.core.dataset import Dataset, Split
from ensmix.data.source import DataSettings
from ensmix.data.splits import subset
from ensmix.evaluators.base import Evaluator, Findings
from ensmix.io.console import logger
from ensmix.metrics import LabelledPredictions, Predictions, diversity
from ensmix.metrics.detection import entropy, flag_accuracy, score_detection
from ensmix.metrics.figures import with_noise
from ensmix.metrics.mixup_loss import mixed_loss, mixed_loss_by_size
from ensmix.predictors.base import FittedPredictor
from ensmix.stored.names import MAPS

if TYPE_CHECKING:
    from ensmix.runtime.inference import Inference

_SEED = 0  # Every method meets the same subsample and the same pairs.
_MAP_SIDE = 120
_MAP_REACH = {"near": 1.7, "far": 12.0}  # In the training points' largest distance from their mean.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Probe(Evaluator[Dataset]):
    short_name = "probe"

    enabled: bool = False
    """Also measure under attack, on mixed pairs and out of domain."""
    train_size: PositiveInt | None = None
    """Use a stratified subset of at most this many training examples, in and out of domain."""
    epsilon: NonNegative = 0.1
    """How far the attack may move each value, in normalised units."""
    steps: PositiveInt = 1
    """The attack's steps. One is FGSM, and more are PGD."""

    def prepare(self, data: Dataset, source: DataSettings) -> Dataset | None:
        return data if self.enabled else None

    def run(
        self,
        inputs: Dataset,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        """Measures each split but the validation split."""
        logger.info("Probing with attacks and mixed pairs.")
        figures: dict[str, Any] = {}
        training = None
        for name in sorted(inputs.splits.keys() - {"validation"}, key=_training_first):
            split = self._subset(inputs.splits, name)
            inside = known.get(name) or inference.predict_split(predictor, split)
            attacked = inference.predict_attacked(predictor, split, self.epsilon, self.steps)
            figures[name] = _in_domain_figures(inside, attacked) | _mixup_losses(
                inference, predictor, split
            )
            training = inside if name == "train" else training
            if training is not None and name in inputs.out_of_domain:
                strangers = self._subset(inputs.out_of_domain, name)
                outside = inference.predict(predictor, strangers.inputs)
                figures[name] |= _out_of_domain_figures(inside, outside, training)
        if inputs.info.input_shape != (2,) or "train" not in inputs.splits:
            return Findings(figures)
        maps = _plane_maps(inference, predictor, inputs.splits["train"])
        return Findings(figures, {MAPS: maps})

    def _subset(self, splits: Mapping[str, Split], name: str) -> Split:
        return subset(splits[name], self.train_size if name == "train" else None, _SEED)


def _plane_maps(
    inference: "Inference", predictor: FittedPredictor, train: Split
) -> dict[str, np.ndarray]:
    """Maps uncertainty and disagreement on a near grid and a far one, for data in the plane."""
    points = train.inputs[:]
    maps, centre = {"points": points, "labels": train.labels}, points.mean(axis=0)
    radius = np.abs(points - centre).max()
    for name, reach in _MAP_REACH.items():
        x, y = np.linspace(centre - reach * radius, centre + reach * radius, _MAP_SIDE).T
        grid = np.stack(np.meshgrid(x, y), axis=-1, dtype=np.float32)
        found = inference.predict(predictor, grid.reshape(-1, 2))
        # An extra class takes its share from every real one.
        uncertainty = 1 - found.confidence * (1 - found.scores.get("epistemic", 0))
        maps[f"{name}_extent"] = np.array([x[0], x[-1], y[0], y[-1]])
        maps[f"{name}_uncertainty"] = uncertainty.reshape(grid.shape[:2])
        if found.member_probs.shape[1] > 1:
            differing = diversity.disagreement(found.member_probs)
            maps[f"{name}_disagreement"] = differing.reshape(grid.shape[:2])
    return maps


def _training_first(name: str) -> tuple[bool, bool, str]:
    return name != "train", name != "test", name


def _in_domain_figures(clean: LabelledPredictions, attacked: Predictions) -> dict[str, Any]:
    labels, headline = clean.labels, with_noise(clean)["ensemble"]
    right = clean.classes == labels
    return {
        "count": len(labels),
        **{
            key: headline[key]
            for key in ("accuracy", "nll", "ece", "ece_low", "ece_high", "ece_floor", "aurc")
        },
        "worst_accuracy": min(float(right[labels == label].mean()) for label in np.unique(labels)),
        "adversarial_accuracy": float(np.mean(attacked.classes == labels)),
        **_diversity(clean, ""),
    }


def _mixup_losses(
    inference: "Inference", predictor: FittedPredictor, split: Split
) -> dict[str, Any]:
    random = np.random.RandomState(_SEED)
    order = random.permutation(len(split))
    pairs, lam = np.column_stack([order, np.roll(order, -1)]), random.beta(1, 1, len(split))
    unit = 255 if split.inputs.dtype == np.uint8 else 1

    def mixtures(rows: np.ndarray) -> np.ndarray:
        weights = np.column_stack([lam[rows], 1 - lam[rows]]) / unit
        return np.einsum("np,np...->n...", weights, split.inputs[pairs[rows]]).astype(np.float32)

    found, labels = (
        inference.predict_transformed(predictor, split.inputs, mixtures),
        split.labels[pairs],
    )
    return {
        "mixup_loss": mixed_loss(found.probs, labels, lam),
        "mixup_loss_by_size": mixed_loss_by_size(found.member_probs, labels, lam),
    }


def _out_of_domain_figures(
    inside: Predictions, outside: Predictions, training: Predictions
) -> dict:
    three = inside, outside, training
    found = {"ood_count": len(outside.probs)} | _detection(*(entropy(p.probs) for p in three))
    if "epistemic" in inside.scores:
        by_score = _detection(*(p.scores["epistemic"] for p in three))
        found |= {f"epistemic_{key}": value for key, value in by_score.items()}
    return found | _diversity(outside, "ood_")


def _detection(inside: np.ndarray, outside: np.ndarray, training: np.ndarray) -> dict[str, float]:
    return {"ood_accuracy": flag_accuracy(inside, outside, training)} | score_detection(
        inside, outside
    )


def _diversity(predictions: Predictions, prefix: str) -> dict[str, float]:
    if predictions.member_probs.shape[1] == 1:
        return {}
    differing = float(diversity.disagreement(predictions.member_probs).mean())
    return {f"{prefix}agreement": 1 - differing, f"{prefix}disagreement": differing}
