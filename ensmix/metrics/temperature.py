"""The temperature that gives predictions their least NLL."""

from collections.abc import Callable

import numpy as np

from ensmix.metrics.calibration import most_probable
from ensmix.metrics.predictions import by_pieces

_LOWEST, _HIGHEST = 0.02, 50.0
_MOST_STEPS = 40
_LEAST_LOGIT = -1e4  # In place of minus infinity.
_FOLDS = 5


def best_temperature(
    values: np.ndarray,
    labels: np.ndarray,
    as_logits: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> float:
    """Returns the T in [0.02, 50] at which `softmax(as_logits(values) / T)` has the least NLL.

    It is 1 if no prediction is wrong, since the NLL would then fall all the way to T = 0. Rows
    that give the true class a probability of 0 are left out: no temperature changes their loss.
    """

    def of_labels(rows: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, ...]:
        logits, at = as_logits(rows), (np.arange(len(true)), true)
        return logits[at] > -np.inf, logits.argmax(axis=1) == true, _subtract_max(logits)[at]

    def moments(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        logits = _subtract_max(as_logits(rows))
        weights = np.exp(logits * inverse)
        total = np.einsum("nc->n", weights)
        mean = np.einsum("nc,nc->n", weights, logits) / total
        return mean, np.einsum("nc,nc,nc->n", weights, logits, logits) / total - mean**2

    possible, right, true_logits = by_pieces(of_labels, values, labels)
    if right[possible].all():
        return 1.0
    of_true_class = true_logits[possible].mean()

    # The NLL is convex in 1 / T, and least where the expected logit equals the true class's.
    # Newton's method finds that; a step that would leave the bracket bisects it instead.
    low, high, inverse = 1 / _HIGHEST, 1 / _LOWEST, 1.0
    for _ in range(_MOST_STEPS):
        mean, variance = (moment[possible] for moment in by_pieces(moments, values))
        slope = mean.mean() - of_true_class
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        newton = inverse - slope / max(variance.mean(), 1e-30)
        before, inverse = inverse, newton if low <= newton <= high else (low * high) ** 0.5
        if abs(inverse - before) < 1e-7 * inverse:
            break
    return float(1 / inverse)


def helpful_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Returns the best temperature if it lowers the NLL under cross-validation, and otherwise 1."""
    if len(labels) < 2 * _FOLDS:
        return 1.0
    fold, gain = np.arange(len(labels)) % _FOLDS, 0.0
    for held in (fold == number for number in range(_FOLDS)):
        temperature = best_temperature(logits[~held], labels[~held])
        of_true_class = np.arange(held.sum()), labels[held]
        after, before = (log_scaled(logits[held], t)[of_true_class] for t in (temperature, 1))
        gain += (after - before).sum()
    return best_temperature(logits, labels) if gain > 0 else 1.0


def log_scaled(logits: np.ndarray, temperature: float) -> np.ndarray:
    """Returns `log(softmax(logits / temperature))`."""
    scaled = _subtract_max(logits) / temperature
    return scaled - np.log(np.einsum("nc->n", np.exp(scaled)))[:, None]


def _subtract_max(logits: np.ndarray) -> np.ndarray:
    return np.maximum(logits - most_probable(logits)[1][:, None], _LEAST_LOGIT, dtype=np.float64)
