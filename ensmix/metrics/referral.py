"""The confidence above which the error rate is low enough, by Learn then Test.

Angelopoulos et al. 2021, arXiv:2110.01052. Thresholds are tried from the strictest down, until an
exact binomial test first fails. That order is fixed beforehand, so no test needs a correction.

With many examples, the search starts again at the median, so that a few confident mistakes cannot
end it. Each leg has half the risk, and the second also has the first's if that never failed
(the fallback procedure of Wiens 2003).
"""

import bisect
import itertools
import math

import numpy as np

CERTAINTY = 0.9
"""The chance, over draws of the held-out examples, that the error rate is as promised."""
_MOST_THRESHOLDS = 100
_FIRST_SHARE = 0.05


def least_confidence(confidence: np.ndarray, wrong: np.ndarray, max_error: float) -> float:
    """Infinite if no threshold can be promised."""
    order = np.argsort(-confidence, kind="stable")
    ranked, errors, count = confidence[order], np.cumsum(wrong[order]), len(order)
    starts = [int(_FIRST_SHARE * count)]
    if count >= 4 * fewest_examples(max_error, errors=1):
        starts.append(count // 2)
    share = (1 - CERTAINTY) / len(starts)
    sizes = _sizes_to_test(count, max_error, share)

    least, risk = math.inf, 0.0
    for start, end in itertools.pairwise((*starts, count + 1)):
        risk += share
        for size in (size for size in sizes if start <= size < end):
            accepted = int(np.searchsorted(-ranked, -ranked[size - 1], side="right"))  # With ties.
            if _binomial_cdf(errors[accepted - 1], accepted, max_error) > risk:
                risk = 0
                break
            least = float(ranked[size - 1])
    return least


def fewest_examples(max_error: float, errors: int = 0, risk: float = 1 - CERTAINTY) -> int:
    """That pass the test with so many errors among them."""
    counts = range(errors + 1, math.ceil(10 * (errors + 1) / max_error))
    found = bisect.bisect(counts, False, key=lambda n: _binomial_cdf(errors, n, max_error) <= risk)
    return counts[found]


def _sizes_to_test(count: int, max_error: float, risk: float) -> list[int]:
    """Those that first bear one error, two errors, and so on. Any between would fail sooner."""
    most = max(1, int(count * max_error))
    bearable = np.unique(np.linspace(1, most, _MOST_THRESHOLDS).astype(int)).tolist()
    return sorted({count} | {min(count, fewest_examples(max_error, n, risk)) for n in bearable})


def error_by_coverage(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The error rate among the most confident 1, 2, ... examples."""
    return np.cumsum(wrong[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(wrong) + 1)


def _binomial_cdf(most: int, count: int, chance: float) -> float:
    k = np.arange(most + 1)
    log_ways = np.append(0, np.cumsum(np.log((count - k[:-1]) / k[1:])))
    return float(np.exp(log_ways + k * math.log(chance) + (count - k) * math.log1p(-chance)).sum())
