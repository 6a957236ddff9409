"""Telling out-of-domain inputs from in-domain ones, by a score that is higher for the former."""

import numpy as np

_ACCEPTED = 0.95


def entropy(probs: np.ndarray) -> np.ndarray:
    probs = probs.astype(np.float64)
    return -np.einsum("nc,nc->n", probs, np.log(np.where(probs > 0, probs, 1)))


def detection(inside: np.ndarray, outside: np.ndarray, training: np.ndarray) -> dict[str, float]:
    """`ood_accuracy` flags scores above the 95th percentile of `training`'s."""
    threshold = np.quantile(training, _ACCEPTED)
    right = np.count_nonzero(inside <= threshold) + np.count_nonzero(outside > threshold)
    ranked = np.sort(inside)
    below, not_above = (np.searchsorted(ranked, outside, side) for side in ("left", "right"))
    accepting = np.quantile(ranked, _ACCEPTED, method="inverted_cdf")
    return {
        "ood_accuracy": float(right / (len(inside) + len(outside))),
        "auroc": float(np.mean(below + not_above) / 2 / len(inside)),
        "fpr95": float(np.mean(outside <= accepting)),
    }
