"""Accuracy against confidence, within bins of confidence or any other grouping."""

import dataclasses

import numpy as np

ECE_BINS = 15


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Accuracy and mean confidence of each group of examples; both are 0 where `count` is."""

    count: np.ndarray
    accuracy: np.ndarray
    confidence: np.ndarray

    @property
    def gap(self) -> np.ndarray:
        """Above zero where the model is underconfident."""
        return self.accuracy - self.confidence

    @property
    def error(self) -> float:
        """The mean size of the gap, weighted by count. Over `by_confidence`, this is the ECE."""
        return float(np.average(np.abs(self.gap), weights=self.count))


def by_group(probs: np.ndarray, labels: np.ndarray, groups: np.ndarray, size: int) -> Calibration:
    """Calibration of the top probability within each of `size` groups."""
    count = np.bincount(groups, minlength=size)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values.astype(np.float64), size) / np.maximum(count, 1)

    return Calibration(count, mean(probs.argmax(axis=1) == labels), mean(probs.max(axis=1)))


def by_confidence(probs: np.ndarray, labels: np.ndarray, bins: int = ECE_BINS) -> Calibration:
    """Calibration within equal-width, right-closed bins `((m-1)/M, m/M]` (Guo et al. 2017)."""
    inner_edges = np.arange(1, bins) / bins
    bin_of = np.searchsorted(inner_edges, probs.max(axis=1).astype(np.float64), side="left")
    return by_group(probs, labels, bin_of, bins)
