"""Telling out-of-domain inputs from in-domain ones, by a score that is higher for the former."""

import numpy as np
from numpy.typing import ArrayLike

from ensmix.core.errors import InputError

_ACCEPTED = 0.95


def entropy(probs: np.ndarray) -> np.ndarray:
    probs = probs.astype(np.float64)
    return -np.einsum("nc,nc->n", probs, np.log(np.where(probs > 0, probs, 1)))


def score_detection(inside: ArrayLike, outside: ArrayLike) -> dict[str, float]:
    """Measures how well a score separates two sets of inputs. It should be higher `outside`.

    Returns:
        `auroc`; `aupr`, the average precision with the outside as the positive class, and
        `aupr_in`, with the inside; and `fpr95`, the share of the outside that is accepted when
        95% of the inside is.
    """
    inside, outside = _check_and_sort(inside, "inside"), _check_and_sort(outside, "outside")
    below, not_above = (np.searchsorted(inside, outside, side) for side in ("left", "right"))
    accepting = np.quantile(inside, _ACCEPTED, method="inverted_cdf")
    return {
        "auroc": float(np.mean(below + not_above) / 2 / len(inside)),
        "aupr": _average_precision(outside, inside),
        "aupr_in": _average_precision(-inside[::-1], -outside[::-1]),
        "fpr95": float(np.mean(outside <= accepting)),
    }


def flag_accuracy(inside: np.ndarray, outside: np.ndarray, training: np.ndarray) -> float:
    """Returns the accuracy of flagging the scores above the 95th percentile of `training`."""
    threshold = np.quantile(training, _ACCEPTED)
    right = np.count_nonzero(inside <= threshold) + np.count_nonzero(outside > threshold)
    return float(right / (len(inside) + len(outside)))


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Returns the mean precision with each positive's score as threshold. Both must be sorted."""
    true, false = (len(side) - np.searchsorted(side, positives) for side in (positives, negatives))
    return float(np.mean(true / (true + false)))


def _check_and_sort(scores: ArrayLike, name: str) -> np.ndarray:
    values = np.asarray(scores, np.float64)
    if values.ndim != 1 or not values.size or np.isnan(values).any():
        raise InputError(
            f"The {name} scores, of shape {values.shape}, are empty, hold a NaN or have several "
            "axes. Give one number for each input."
        )
    return np.sort(values)
