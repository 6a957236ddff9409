"""The calibration errors of Nixon et al. 2019 (arXiv:1904.01685)."""

import numpy as np

from ensmix.metrics.calibration import equal_width_edges

BINS = 30
THRESHOLD = 0.01


def binned_errors(probs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The adaptive ECE of the top probability, and SCE, ACE and TACE, which cover every class."""
    sce, ace, tace = [], [], []
    for number, column in enumerate(probs.T):
        values, residuals = _in_order(column, labels == number)
        sce.append(_error(values, residuals, equal_width_edges(BINS)))
        ace.append(_error(values, residuals, _equal_count_edges(values)))
        # Compared in the column's own type, so that a stored 0.01 is not above 0.01.
        if (first := np.count_nonzero(column <= THRESHOLD)) < len(values):
            values, residuals = values[first:], residuals[first:]
            tace.append(_error(values, residuals, _equal_count_edges(values)))
    values, residuals = _in_order(probs.max(axis=1), probs.argmax(axis=1) == labels)
    return {
        "adaptive_ece": _error(values, residuals, _equal_count_edges(values)),
        "sce": float(np.mean(sce)),
        "ace": float(np.mean(ace)),
        "tace": float(np.mean(tace or 0)),
    }


def _in_order(probs: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, sorted, and each one's outcome minus itself."""
    order = np.argsort(probs)
    values = probs[order].astype(np.float64)
    return values, outcomes[order] - values


def _equal_count_edges(values: np.ndarray) -> np.ndarray:
    """Edges are values, not positions, so equal values share a bin whatever their order."""
    return values[-(-np.arange(1, BINS) * len(values) // BINS) - 1]


def _error(values: np.ndarray, residuals: np.ndarray, inner_edges: np.ndarray) -> float:
    """The gap of each right-closed bin, weighted by its count."""
    bins = np.split(residuals, np.searchsorted(values, inner_edges, side="right"))
    return float(sum(abs(part.sum()) for part in bins) / len(values))
