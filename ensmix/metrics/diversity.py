"""How members differ, and what adding them gains."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ensmix.metrics.detection import entropy
from ensmix.metrics.predictions import by_pieces

_COLLAPSED_BELOW = 0.5
_FEWEST_ERRORS_TO_JUDGE = 30


def summary(
    member_probs: np.ndarray, mean: Mapping[str, float], individual: Mapping[str, float]
) -> dict[str, Any]:
    """Returns the diversity figures of an ensemble.

    `mean` has the figures of the members' plain mean, before any temperature, and `individual`
    has the members' own.

    Separately trained networks disagree about as often as they err. Members that do so less than
    half as often have collapsed.
    """
    disagree, error = float(disagreement(member_probs).mean()), 1 - individual["accuracy"]
    can_judge = error * len(member_probs) >= _FEWEST_ERRORS_TO_JUDGE
    return {
        "disagreement": disagree,
        "mutual_information": float(by_pieces(uncertainties, member_probs)[1].mean()),
        "accuracy_gain": mean["accuracy"] - individual["accuracy"],
        "nll_gain": individual["nll"] - mean["nll"],
        "collapsed": disagree < _COLLAPSED_BELOW * error if can_judge else None,
    }


def disagreement(member_probs: np.ndarray) -> np.ndarray:
    """Returns, for each input, the share of pairs of members that predict different classes."""
    classes, members = member_probs.argmax(axis=-1), member_probs.shape[1]
    differing = np.sum([(classes != classes[:, [k]]).sum(axis=1) for k in range(members)], axis=0)
    return differing / max(1, members * (members - 1))


def uncertainties(member_probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each input's aleatoric (mean entropy) and epistemic (mutual information) parts."""
    count, _, num_classes = member_probs.shape
    within = entropy(member_probs.reshape(-1, num_classes)).reshape(count, -1).mean(axis=1)
    return within, np.maximum(entropy(member_probs.mean(axis=1, dtype=np.float64)) - within, 0)
