"""The headline figures. All are fractions, summed in float64."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensmix.errors import InputError
from ensmix.metrics import calibration, checks, noise
from ensmix.metrics.binned_errors import binned_errors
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


def headline(predictions: LabelledPredictions) -> dict[str, Any]:
    """The count, and the `figures` of the ensemble and of its members."""
    by_view = {name: figures(*view) for name, view in predictions.views().items()}
    return {"count": len(predictions.labels), **by_view}


def with_noise(predictions: LabelledPredictions) -> dict[str, Any]:
    """The headline, with an interval and a floor beside each ECE."""
    summary, count = headline(predictions), len(predictions.labels)
    for name, view in predictions.views().items():
        summary[name] |= noise.interval(summary[name]["ece"], noise.resampled_eces(*view, count))
        summary[name]["ece_floor"] = noise.ece_floor(calibration.by_confidence(*view), count)
    return summary


def summarise(predictions: LabelledPredictions) -> dict[str, Any]:
    """One split's entry in `results.json`: every metric, and the main ones of each class."""
    summary = with_noise(predictions)
    for name, view in predictions.views().items():
        summary[name] |= binned_errors(*view)
    summary["classes"] = _by_value(predictions, predictions.labels, "class")
    if predictions.groups is not None:
        summary["groups"] = _by_value(predictions, predictions.groups, "group")
    return summary


def _by_value(predictions: LabelledPredictions, values: np.ndarray, name: str) -> list[dict]:
    """The figures for each value that occurs."""
    order = np.argsort(values, kind="stable")
    present, starts = np.unique(values[order], return_index=True)
    return [
        {name: int(value), **with_noise(predictions.take(rows))}
        for value, rows in zip(present, np.split(order, starts[1:]), strict=True)
    ]


def score(
    labels: ArrayLike, *, probs: ArrayLike | None = None, logits: ArrayLike | None = None
) -> dict[str, Any]:
    """Scores predictions shaped `[N, C]` or `[N, members, C]`, given as `probs` or as `logits`.

    Returns what a run's `results.json` has under "test".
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
