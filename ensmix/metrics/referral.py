"""The confidence above which the error rate is low enough, by Learn then Test.

Angelopoulos et al. 2021, arXiv:2110.01052. Thresholds are tried from a strict one down, until an
exact binomial test first fails. That order is fixed beforehand, so no test needs a correction.

With many examples the search has several legs, so that a few confident mistakes cannot end it.
They share the risk, and a leg that never fails hands its share on (the fallback procedure of Wiens
2003). The thresholds and the legs do not depend on the limit, so a looser limit never accepts less.
"""

import bisect
import itertools
import math

import numpy as np

CERTAINTY = 0.9
"""The chance, over draws of the held-out examples, that the error rate is as promised."""
_THRESHOLDS = 100
_EARLY_STARTS = (0.05, 0.2)
_FEWEST_AT_AN_EARLY_START = 100
_FEWEST_AT_THE_LAST_START = 50
_MOST_GROWTH = 100


def least_confidence(confidence: np.ndarray, wrong: np.ndarray, max_error: float) -> float:
    """Returns the least confidence that keeps errors within `max_error`, or infinity if none."""
    if not len(wrong):
        return math.inf
    order = np.argsort(-confidence, kind="stable")
    ranked, errors, count = confidence[order], np.cumsum(wrong[order]), len(order)
    starts, least, risk = _starts(count), math.inf, 0.0
    step = max(1, count // _THRESHOLDS)
    for start, end in itertools.pairwise((*starts, count + 1)):
        risk += (1 - CERTAINTY) / len(starts)
        for size in (*range(start, end - 1, step), end - 1):
            accepted = int(np.searchsorted(-ranked, -ranked[size - 1], side="right"))  # With ties.
            if binomial_cdf(errors[accepted - 1], accepted, max_error) > risk:
                risk = 0
                break
            least = float(ranked[size - 1])
    return least


def lowest_limit(confidence: np.ndarray, wrong: np.ndarray) -> float:
    """Returns the strictest limit, in whole percent, at which anything is accepted, or else 1."""

    def accepts(percent: int) -> bool:
        return least_confidence(confidence, wrong, percent / 100) < math.inf

    return (1 + bisect.bisect(range(1, 100), False, key=accepts)) / 100


def examples_needed(confidence: np.ndarray, wrong: np.ndarray, max_error: float) -> float:
    """Estimates how many examples like these it would take to promise `max_error`.

    The result is infinite if even the most confident are wrong too often.
    """
    rates, count = error_by_coverage(confidence, wrong), len(wrong)
    fewest = _starts(count)[0]  # The rate among fewer would be mostly noise.
    while count < _MOST_GROWTH * max(len(wrong), 1 / max_error):
        count = math.ceil(1.05 * count)
        for start in (starts := _starts(count)):
            judged_on = max(fewest, math.ceil(start * len(rates) / count))
            errors = round(start * rates[judged_on - 1])
            if binomial_cdf(errors, start, max_error) <= (1 - CERTAINTY) / len(starts):
                return count
    return math.inf


def error_by_coverage(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Returns the error rate among the most confident 1, 2, ... examples."""
    return np.cumsum(wrong[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(wrong) + 1)


def _starts(count: int) -> list[int]:
    """Returns how many examples each leg first tests. Too few would fail, and waste its risk."""
    early = [int(share * count) for share in _EARLY_STARTS]
    last = max(count // 2, min(count, _FEWEST_AT_THE_LAST_START))
    return [*(size for size in early if size >= _FEWEST_AT_AN_EARLY_START), last]


def binomial_cdf(most: int, count: int, chance: float) -> float:
    k = np.arange(most + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - k[:-1]) / k[1:])))
    return float(np.exp(log_ways + k * math.log(chance) + (count - k) * math.log1p(-chance)).sum())
