"""Classes that will be more or less common in use than among the labelled examples."""

from collections.abc import Mapping, Sequence

import numpy as np

from ensmix.core.errors import InputError
from ensmix.metrics.promises import in_class_order


def resolve_class_shares(
    named: Mapping[str, float], names: Sequence[str], labels: np.ndarray
) -> tuple[float, ...]:
    """Returns each class's share. Unnamed classes divide the rest as they occur in `labels`."""
    given = np.array(in_class_order("class_shares", named, names))
    others = np.bincount(labels, minlength=len(names)) * (given == 0)
    rest = 1 - given.sum()
    if min(named.values()) <= 0 or (rest <= 0 if others.any() else abs(rest) > 0.02):
        raise InputError(
            f"The class shares add up to {given.sum():.0%}. Give each more than 0, and either name "
            "all classes with a sum of 100%, or leave a share for the others."
        )
    shares = given + rest * others / max(1, others.sum())
    return tuple((shares / shares.sum()).round(9).tolist())


def log_odds_change(labels: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Returns what Bayes' rule adds to each class's log-probability (Saerens et al. 2002)."""
    counts = np.bincount(labels, minlength=len(shares)).clip(1)
    return np.log(np.maximum(shares, 1e-9) * counts.sum() / counts)


def rows_in_mix(labels: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Returns the rows of the largest random sample with these class shares, or all if none.

    Unlike weights, a sample leaves the examples independent, which the promises need.
    """
    if not len(shares):
        return np.arange(len(labels))
    counts, wanted = np.bincount(labels, minlength=len(shares)), np.maximum(shares, 1e-9)
    quotas = np.rint(wanted * (counts / wanted)[counts > 0].min()).astype(int).clip(1)
    order = np.random.RandomState(0).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == c][:n] for c, n in enumerate(quotas)]))
