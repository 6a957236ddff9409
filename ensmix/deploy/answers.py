"""What a model says of one image."""

import dataclasses
import heapq
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.deploy.backend import Backend
from ensmix.metrics import Predictions, diversity


@dataclasses.dataclass(frozen=True, kw_only=True)
class Answer:
    """The answer for one image. One that cannot be read or predicted is referred, with `error`."""

    file: Path | None
    """The image's file, or None for an image that was given in memory."""
    prediction: str | None = None
    confidence: float | None = None
    prediction_set: tuple[str, ...] | None = None
    """The plausible classes, likeliest first. It and `refer` are None without safeguards."""
    aleatoric: float | None = None
    """How unclear the image is to each member, in nats."""
    epistemic: float | None = None
    """How much the members disagree, in nats."""
    refer: bool | None = True
    """Whether a person should look at it."""
    error: str | None = None
    probabilities: dict[str, float] | None = None
    scores: dict[str, float] = dataclasses.field(default_factory=dict, hash=False)
    """Whatever else the model's predictor gives."""
    unfamiliar: bool | None = None
    """Whether it is unlike the training images. It is None for a model that cannot tell."""
    reason: str | None = None
    """Why it is referred: "unreadable", "not a number", "unfamiliar", "unsure", "no promise", or
    "protected" if it may be of a class that must not be missed."""
    nearest: tuple[str, ...] = ()
    """The training images that are most like it, if any were asked for."""

    @property
    def margin(self) -> float:
        """The lead of its first class over its second. The smallest are most worth labelling."""
        if self.probabilities is None:
            return math.inf
        first, second = heapq.nlargest(2, self.probabilities.values())
        return first - second


def answer_fields(model: Backend, predictions: Predictions) -> Iterator[dict[str, Any]]:
    """Yields the fields of each prediction's `Answer`."""
    names, safeguards, scores = model.data.class_names, model.safeguards, predictions.scores
    aleatoric, epistemic = diversity.uncertainties(predictions.member_probs)
    decided = safeguards.decisions(predictions.probs, scores) if safeguards else {}
    is_nan = np.isnan(predictions.probs.sum(axis=1) + scores.get("distance", 0))
    for row, probs in enumerate(predictions.probs):
        if is_nan[row]:
            yield {"error": "the model's prediction is not a number", "reason": "not a number"}
            continue
        ranked = np.argsort(-probs, kind="stable")
        answer: dict[str, Any] = {
            "prediction": names[ranked[0]],
            "confidence": float(probs[ranked[0]]),
            "aleatoric": float(aleatoric[row]),
            "epistemic": float(epistemic[row]),
            "refer": None,
            "probabilities": dict(zip(names, probs.tolist(), strict=True)),
            "scores": {name: float(scores[name][row]) for name in sorted(scores)},
        }
        if safeguards:
            in_set, refer, unfamiliar = (values[row] for values in decided.values())
            least = safeguards.least_confidence
            least = safeguards.class_confidences[ranked[0]] if safeguards.per_class_error else least
            doubt = "unsure" if least < math.inf else "no promise"
            doubt = "protected" if safeguards.suspects(probs[None])[0] else doubt
            answer |= {
                "prediction_set": tuple(names[c] for c in ranked[in_set[ranked]]),
                "refer": bool(refer),
                "unfamiliar": bool(unfamiliar) if len(safeguards.distances) else None,
                "reason": "unfamiliar" if unfamiliar else doubt if refer else None,
            }
        yield answer
