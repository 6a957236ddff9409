"""Accuracy against confidence, within bins of confidence or any other grouping."""

import dataclasses
from collections.abc import Sequence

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
        """Accuracy minus confidence, which is above zero where the model is underconfident."""
        return self.accuracy - self.confidence

    @property
    def error(self) -> float:
        """The mean size of the gap, weighted by count. Over `by_confidence`, this is the ECE."""
        return float(np.average(np.abs(self.gap), weights=self.count))


def most_probable(probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's top class and its probability. NumPy's `max` is slow over short rows."""
    classes = probs.argmax(axis=1)
    return classes, probs[np.arange(len(probs)), classes]


def by_group(probs: np.ndarray, labels: np.ndarray, groups: np.ndarray, size: int) -> Calibration:
    """Returns the calibration of the top probability within each of `size` groups."""
    classes, confidence = most_probable(probs)
    return _calibration_by_group(groups, size, confidence, classes == labels)


def by_confidence(probs: np.ndarray, labels: np.ndarray) -> Calibration:
    """Returns the calibration within the ECE's bins (Guo et al. 2017)."""
    classes, confidence = most_probable(probs)
    return by_top_confidence(confidence, classes == labels)


def by_top_confidence(
    confidence: np.ndarray, right: np.ndarray, bins: int = ECE_BINS
) -> Calibration:
    """Returns the calibration by bin, from each top probability and whether its class is right."""
    return _calibration_by_group(confidence_bins(confidence, bins), bins, confidence, right)


def _calibration_by_group(
    groups: np.ndarray, size: int, confidence: np.ndarray, right: np.ndarray
) -> Calibration:
    count = np.bincount(groups, minlength=size)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values.astype(np.float64), size) / np.maximum(count, 1)

    return Calibration(count, mean(right), mean(confidence))


def confidence_bins(confidence: np.ndarray, bins: int = ECE_BINS) -> np.ndarray:
    """Returns which of the equal-width, right-closed bins `((m-1)/M, m/M]` each value is in."""
    return np.searchsorted(equal_width_edges(bins), confidence.astype(np.float64), side="left")


def equal_width_edges(bins: int) -> np.ndarray:
    return np.arange(1, bins) / bins


def pooled(parts: Sequence[Calibration]) -> Calibration:
    """Returns the calibration of the same groups over the examples of all `parts`."""
    count = np.sum([part.count for part in parts], axis=0)
    right = np.sum([part.accuracy * part.count for part in parts], axis=0)
    confidence = np.sum([part.confidence * part.count for part in parts], axis=0)
    return Calibration(count, right / np.maximum(count, 1), confidence / np.maximum(count, 1))
