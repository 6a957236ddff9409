"""How far predictions on mixed pairs are from the mixed labels."""

import numpy as np

from ensmix.metrics.predictions import PROBABILITY_FLOOR


def mixed_loss(probs: np.ndarray, pairs: np.ndarray, lam: np.ndarray) -> float:
    """Returns the cross-entropy on mixed labels `pairs[N, 2]`, where `lam` weighs the first."""
    chosen = np.take_along_axis(probs, pairs, axis=1).astype(np.float64)
    first, second = -np.log(np.maximum(chosen, PROBABILITY_FLOOR)).T
    return float(np.mean(lam * first + (1 - lam) * second))


def mixed_loss_by_size(member_probs: np.ndarray, pairs: np.ndarray, lam: np.ndarray) -> list[float]:
    """Returns the loss of ensembles of 1, 2, ... members, averaged over all runs of neighbours."""
    members = member_probs.shape[1]
    totals, losses = np.zeros(member_probs.shape), []
    for size in range(1, members + 1):
        totals += np.roll(member_probs, size, axis=1)
        each = [mixed_loss(totals[:, k] / size, pairs, lam) for k in range(members)]
        losses.append(float(np.mean(each)))
    return losses
