"""How members differ, and what adding them gains."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ensmix.metrics.detection import entropy
from ensmix.metrics.predictions import PROBABILITY_FLOOR

_COLLAPSED_BELOW = 0.5
_FEWEST_ERRORS_TO_JUDGE = 30


def summary(
    member_probs: np.ndarray, ensemble: Mapping[str, float], individual: Mapping[str, float]
) -> dict[str, Any]:
    """Given the figures of both views.

    Separately trained networks disagree about as often as they err. Members that do so less than
    half as often have collapsed.
    """
    disagree, error = float(disagreement(member_probs).mean()), 1 - individual["accuracy"]
    can_judge = error * len(member_probs) >= _FEWEST_ERRORS_TO_JUDGE
    return {
        "disagreement": disagree,
        "mutual_information": float(uncertainties(member_probs)[1].mean()),
        "accuracy_gain": ensemble["accuracy"] - individual["accuracy"],
        "nll_gain": individual["nll"] - ensemble["nll"],
        "collapsed": disagree < _COLLAPSED_BELOW * error if can_judge else None,
    }


def disagreement(member_probs: np.ndarray) -> np.ndarray:
    """For each input, the share of pairs of different members that predict different classes."""
    classes, members = member_probs.argmax(axis=-1), member_probs.shape[1]
    differing = np.sum([(classes != classes[:, [k]]).sum(axis=1) for k in range(members)], axis=0)
    return differing / max(1, members * (members - 1))


def uncertainties(member_probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each input's aleatoric and epistemic: the members' mean entropy, and mutual information."""
    count, _, num_classes = member_probs.shape
    within = entropy(member_probs.reshape(-1, num_classes)).reshape(count, -1).mean(axis=1)
    return within, np.maximum(entropy(member_probs.mean(axis=1, dtype=np.float64)) - within, 0)


def mixed_loss(probs: np.ndarray, pairs: np.ndarray, lam: np.ndarray) -> float:
    """The cross-entropy on targets that are `lam` of one label of `pairs[N, 2]`, else the other."""
    chosen = np.take_along_axis(probs, pairs, axis=1).astype(np.float64)
    first, second = -np.log(np.maximum(chosen, PROBABILITY_FLOOR)).T
    return float(np.mean(lam * first + (1 - lam) * second))


def mixed_loss_by_size(member_probs: np.ndarray, pairs: np.ndarray, lam: np.ndarray) -> list[float]:
    """For ensembles of 1, 2, ... of the members. Each is the mean over all runs of neighbours."""
    members = member_probs.shape[1]
    totals, losses = np.zeros(member_probs.shape), []
    for size in range(1, members + 1):
        totals += np.roll(member_probs, size, axis=1)
        each = [mixed_loss(totals[:, k] / size, pairs, lam) for k in range(members)]
        losses.append(float(np.mean(each)))
    return losses
