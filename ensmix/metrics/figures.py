"""The headline figures. All are fractions, summed in float64."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensmix.errors import InputError
from ensmix.metrics import calibration, checks
from ensmix.metrics.predictions import LabelledPredictions

PROBABILITY_FLOOR = 1e-12
"""Keeps the NLL finite: no example costs more than 27.6 nats."""


def figures(probs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy, NLL, Brier score, ECE and confidence gap of `probs[N, C]`."""
    of_true_class = probs[np.arange(len(labels)), labels].astype(np.float64)
    squares = np.einsum("nc,nc->n", probs, probs, dtype=np.float64)
    bins = calibration.by_confidence(probs, labels)
    return {
        "accuracy": float(np.mean(probs.argmax(axis=1) == labels)),
        "nll": float(-np.log(np.maximum(of_true_class, PROBABILITY_FLOOR)).mean()),
        "brier": float(np.mean(squares - 2 * of_true_class + 1)),
        "ece": bins.error,
        "confidence_gap": float(np.average(bins.gap, weights=bins.count)),
    }


def summarise(predictions: LabelledPredictions) -> dict[str, Any]:
    """One split's entry in `results.json`."""
    by_view = {name: figures(*view) for name, view in predictions.views().items()}
    return {"count": len(predictions.labels), **by_view}


def score(
    labels: ArrayLike, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None
) -> dict[str, Any]:
    """Scores predictions shaped `[N, C]` or `[N, members, C]`, given as `probs` or as `logits`.

    Returns `{"count": N, "ensemble": {...}, "individual": {...}}`, as in a run's `results.json`.
    """
    if probs is not None and logits is None:
        member_probs = checks.checked_probs(probs)
    elif logits is not None and probs is None:
        member_probs = checks.softmax_of_checked_logits(logits)
    else:
        raise InputError("Give either probs or logits: values are never guessed to be either.")
    count, _, num_classes = member_probs.shape
    return summarise(
        LabelledPredictions(
            probs=member_probs.mean(axis=1, dtype=np.float64),
            member_probs=member_probs,
            labels=checks.checked_labels(labels, count, num_classes),
        )
    )
