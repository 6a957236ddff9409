"""The confidence above which the error rate is low enough, by Learn then Test.

Angelopoulos et al. 2021, arXiv:2110.01052. Thresholds are tried from the strictest down, until an
exact binomial test first fails. That order is fixed beforehand, so no test needs a correction.
"""

import math

import numpy as np

CERTAINTY = 0.9
"""The chance, over draws of the held-out examples, that the error rate is as promised."""
_MOST_THRESHOLDS = 200
_FIRST_SHARE = 0.05


def least_confidence(confidence: np.ndarray, wrong: np.ndarray, max_error: float) -> float:
    """Infinite if no threshold can be promised."""
    order = np.argsort(-confidence, kind="stable")
    ranked, errors, count = confidence[order], np.cumsum(wrong[order]), len(order)
    # The first test has enough examples that one confident mistake does not end the search.
    first = min(count, max(fewest_examples(max_error, errors=1), int(_FIRST_SHARE * count)))
    least = math.inf
    for size in np.unique(np.linspace(first, count, _MOST_THRESHOLDS).astype(int)):
        accepted = int(np.searchsorted(-ranked, -ranked[size - 1], side="right"))  # With its ties.
        if _binomial_cdf(errors[accepted - 1], accepted, max_error) > 1 - CERTAINTY:
            return least
        least = float(ranked[size - 1])
    return least


def fewest_examples(max_error: float, errors: int = 0) -> int:
    """That pass the test with so many errors among them."""
    count = max(errors + 1, math.floor(math.log(1 - CERTAINTY) / math.log1p(-max_error)))
    while _binomial_cdf(errors, count, max_error) > 1 - CERTAINTY:
        count += 1
    return count


def error_by_coverage(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The error rate among the most confident 1, 2, ... examples."""
    return np.cumsum(wrong[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(wrong) + 1)


def _binomial_cdf(most: int, count: int, chance: float) -> float:
    k = np.arange(most + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - k[:-1]) / k[1:])))
    return float(np.exp(log_ways + k * math.log(chance) + (count - k) * math.log1p(-chance)).sum())
