"""The calibration errors of Nixon et al. 2019 (arXiv:1904.01685)."""

import dataclasses

import numpy as np

from ensmix.metrics.calibration import equal_width_edges, most_probable
from ensmix.metrics.noise import Estimate, blocks_of, estimate_binned_error

BINS = 30
THRESHOLD = 0.01


def binned_errors(probs: np.ndarray, labels: np.ndarray, count: int = 0) -> dict[str, float]:
    """Returns the top probability's adaptive ECE, and SCE, ACE and TACE, which cover every class.

    Given the `count` of examples that the rows come from, each error has its interval.
    """
    with_intervals, count = count > 0, count or len(labels)
    blocks = blocks_of(count, len(labels))
    errors: dict[str, list[Estimate]] = {"sce": [], "ace": [], "tace": []}
    for number, column in enumerate(probs.T):
        rows = _sort_rows(column := np.ascontiguousarray(column), labels == number, blocks)
        errors["sce"].append(_error(rows, equal_width_edges(BINS), count))
        errors["ace"].append(_error(rows, _equal_count_edges(rows[0]), count))
        # Compared in the column's own type, so that a stored 0.01 is not above 0.01.
        if (first := np.count_nonzero(column <= THRESHOLD)) < len(column):
            above = rows[:, first:]
            errors["tace"].append(_error(above, _equal_count_edges(above[0]), count))

    classes, confidence = most_probable(probs)
    found = adaptive_ece(confidence, classes == labels, count)
    for name, by_class in errors.items():
        mean = Estimate.mean(by_class or [Estimate(0.0, np.zeros(1), 0.0)])
        # One mistake touches two classes: the true one, and the one predicted.
        found |= _with_interval(
            name, dataclasses.replace(mean, step=mean.step * 2 / max(2, len(by_class)))
        )
    return found if with_intervals else {name: found[name] for name in ("adaptive_ece", *errors)}


def adaptive_ece(confidence: np.ndarray, right: np.ndarray, count: int) -> dict[str, float]:
    rows = _sort_rows(confidence, right, blocks_of(count, len(right)))
    return _with_interval("adaptive_ece", _error(rows, _equal_count_edges(rows[0]), count))


def _error(rows: np.ndarray, inner_edges: np.ndarray, count: int) -> Estimate:
    """Returns the mean gap of the right-closed bins, weighted by their counts."""
    values, residuals, block = rows
    ends = np.searchsorted(values, inner_edges, side="right")
    bins = np.repeat(np.arange(BINS), np.diff(ends, prepend=0, append=len(values)))
    return estimate_binned_error(residuals, bins, block, count)


def _with_interval(name: str, error: Estimate) -> dict[str, float]:
    return {name: error.value} | error.interval(name)


def _sort_rows(probs: np.ndarray, outcomes: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Returns the sorted probabilities, their residuals (outcome less probability) and blocks."""
    order = np.argsort(probs)
    values = probs[order].astype(np.float64)
    return np.stack([values, outcomes[order] - values, blocks[order]])


def _equal_count_edges(values: np.ndarray) -> np.ndarray:
    """Edges are values, not positions, so equal values share a bin whatever their order."""
    return values[-(-np.arange(1, BINS) * len(values) // BINS) - 1]
