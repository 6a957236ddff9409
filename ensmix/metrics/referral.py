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
from types import EllipsisType
from typing import NamedTuple

import numpy as np

CERTAINTY = 0.9
"""The chance, over draws of the held-out examples, that the error rate is as promised."""
_THRESHOLDS = 100
_FIRST_START, _FEWEST_AT_THE_FIRST_START = 0.05, 100
_SECOND_START, _FEWEST_AT_THE_SECOND_START, _FEWEST_FOR_TWO_LEGS = 0.2, 60, 200
_FEWEST_AT_THE_LAST_START = 50
_MOST_GROWTH = 100


class Answers(NamedTuple):
    """Held-out answers: their confidence, and whether each is wrong."""

    confidence: np.ndarray
    wrong: np.ndarray
    is_independent: np.ndarray | EllipsisType = ...
    """Which of them the test may count. Their error rate must be low enough over all, too."""

    @property
    def independent(self) -> tuple[np.ndarray, np.ndarray]:
        return self.confidence[self.is_independent], self.wrong[self.is_independent]


def least_confidence(answers: Answers, max_error: float) -> float:
    """Returns the least confidence that keeps errors within `max_error`, or infinity if none."""
    confidence, wrong = answers.independent
    if not len(wrong):
        return math.inf
    order = np.argsort(-confidence, kind="stable")
    ranked, errors, count = confidence[order], np.cumsum(wrong[order]), len(order)
    accepted = np.searchsorted(-ranked, -ranked, side="right")  # With ties.
    of_all = np.searchsorted(np.sort(-answers.confidence), -ranked, side="right")
    is_low = error_by_coverage(answers.confidence, answers.wrong)[of_all - 1] <= max_error
    starts, least, risk = _starts(count), math.inf, 0.0
    step = max(1, count // _THRESHOLDS)
    for start, end in itertools.pairwise((*starts, count + 1)):
        risk += (1 - CERTAINTY) / len(starts)
        for row in (*range(start - 1, end - 2, step), end - 2):
            chance = binomial_cdf(errors[accepted[row] - 1], accepted[row], max_error)
            if chance > risk or not is_low[row]:
                risk = 0
                break
            least = float(ranked[row])
    return least


def lowest_limit(answers: Answers) -> float:
    """Returns the strictest limit, in whole percent, at which anything is accepted, or else 1."""

    def accepts(percent: int) -> bool:
        return least_confidence(answers, percent / 100) < math.inf

    return (1 + bisect.bisect(range(1, 100), False, key=accepts)) / 100


def examples_needed(answers: Answers, max_error: float) -> float:
    """Estimates how many independent examples like these it would take to promise `max_error`.

    The result is infinite if even the most confident are wrong too often.
    """
    rates = error_by_coverage(*answers.independent)
    if not (count := len(rates)):
        return math.inf
    fewest = _starts(count)[0]  # The rate among fewer would be mostly noise.
    while count < _MOST_GROWTH * max(len(rates), 1 / max_error):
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
    first = [size] if (size := int(_FIRST_START * count)) >= _FEWEST_AT_THE_FIRST_START else []
    second = max(int(_SECOND_START * count), _FEWEST_AT_THE_SECOND_START)
    last = max(count // 2, min(count, _FEWEST_AT_THE_LAST_START))
    return [*first, second, last] if count >= _FEWEST_FOR_TWO_LEGS else [last]


def binomial_cdf(most: int, count: int, chance: float) -> float:
    k = np.arange(most + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - k[:-1]) / k[1:])))
    return float(np.exp(log_ways + k * math.log(chance) + (count - k) * math.log1p(-chance)).sum())
