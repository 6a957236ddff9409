"""Protects a class by referring any input whose probability of it is suspiciously high.

The threshold is the k-th lowest probability among n held-out examples of the class. The share of
new ones below it follows Beta(k, n + 1 - k), whatever the model (Vovk 2012, arXiv:1209.2673).
"""

import bisect
import math

import numpy as np

from ensmix.metrics.referral import CERTAINTY, binomial_cdf

FEWEST_OF_A_RARE_CLASS = 5
_MISSES_OF_A_RARE_CLASS = 0.1
_TIMES_AS_COMMON = 5
_MARGIN, _MOST_REFERRED_FOR_A_MARGIN = 3, 0.2


def rare_classes(probs: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns whether most of each class's lost probability goes to far commoner classes."""
    is_rare = np.zeros(len(counts), bool)
    for c in np.flatnonzero(counts * _TIMES_AS_COMMON <= counts.max()):
        lost = probs[labels == c].sum(axis=0) * (np.arange(len(counts)) != c)
        is_rare[c] = 2 * lost[counts >= _TIMES_AS_COMMON * counts[c]].sum() >= lost.sum()
    return is_rare


def threshold(
    own: np.ndarray, of_others: np.ndarray, catch: float, *, is_rare: bool
) -> tuple[float, float]:
    """Returns the probability from which a class is suspected, and its expected misses.

    `own` has that probability on the class's own examples, or infinity for any that is answered as
    that class or referred anyway. `of_others` has it on the examples of the other classes.
    """
    if catch:
        rank = _certain_rank(len(own), catch)
    elif is_rare and len(own) >= FEWEST_OF_A_RARE_CLASS:
        rank = max(1, int(round(_MISSES_OF_A_RARE_CLASS * (len(own) + 1), 9)))
    else:
        return math.inf, 1
    least = float(np.sort(own)[rank - 1]) if rank else 0
    if rank == 1 and not catch and len(of_others):
        least = _with_margin(least, of_others)
    return least, rank / (len(own) + 1)


def _with_margin(least: float, of_others: np.ndarray) -> float:
    """Lowers a threshold that is only the lowest of a few examples, as far as that is cheap.

    Such a threshold varies much by chance.
    """
    affordable = np.quantile(of_others, 1 - _MOST_REFERRED_FOR_A_MARGIN)
    return float(min(least, max(min(least, 0.5) / _MARGIN, affordable)))


def fewest_to_catch(share: float) -> int:
    """Returns how many examples of a class it takes to promise `share`, and still answer."""
    return math.ceil(math.log(1 - CERTAINTY) / math.log(share))


def _certain_rank(count: int, share: float) -> int:
    """Returns the highest rank that misses at most `1 - share` with the promised certainty."""
    return bisect.bisect(
        range(count), 1 - CERTAINTY, key=lambda k: binomial_cdf(k, count, 1 - share)
    )
