"""Split conformal prediction sets (Sadinle, Lei and Wasserman 2019, arXiv:1609.00451)."""

import math

import numpy as np


def least_probabilities(
    probs: np.ndarray, labels: np.ndarray, coverage: float, *, per_class: bool
) -> np.ndarray:
    """Returns the least probability that puts each class in a set, or 0 with too few examples."""
    of_true_class, classes = probs[np.arange(len(labels)), labels], range(probs.shape[1])
    if per_class:
        return np.array([_threshold(of_true_class[labels == c], coverage) for c in classes])
    return np.full(len(classes), _threshold(of_true_class, coverage))


def prediction_sets(probs: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Returns which classes are in each set. The top class always is, so that no set is empty."""
    is_prediction = probs.argmax(axis=1)[:, None] == np.arange(probs.shape[1])[None]
    return (probs >= least[None].astype(np.float32)) | is_prediction


def upper_bound(values: np.ndarray, coverage: float) -> float:
    """Returns a bound on a new value with this coverage, or the maximum if `values` are too few."""
    rank = math.ceil(round((len(values) + 1) * coverage, 9))
    return float(np.sort(values)[min(rank, len(values)) - 1])


def fewest_examples(coverage: float) -> int:
    """Returns the fewest examples that a threshold with this coverage needs."""
    return math.ceil(round(coverage / (1 - coverage), 9))


def _threshold(of_true_class: np.ndarray, coverage: float) -> float:
    rank = math.ceil(round((len(of_true_class) + 1) * coverage, 9))
    return float(np.sort(of_true_class)[-rank]) if rank <= len(of_true_class) else 0.0
