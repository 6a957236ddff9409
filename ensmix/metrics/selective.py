"""How often a model is wrong if it answers only where it is most confident."""

import dataclasses

import numpy as np

from ensmix.metrics.noise import Estimate, estimate_mean


def risk_by_coverage(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Returns the error rate among the most confident 1, 2, ... rows. Ties share their errors."""
    _, tie, sizes = np.unique(-confidence, return_inverse=True, return_counts=True)
    return _risks(np.bincount(tie, wrong), sizes)


def aurc(confidence: np.ndarray, wrong: np.ndarray, count: int) -> Estimate:
    """Returns the area under `risk_by_coverage`, its mean. The rows are of `count` examples."""
    _, tie, sizes = np.unique(-confidence, return_inverse=True, return_counts=True)
    risks, starts = _risks(np.bincount(tie, wrong), sizes), np.cumsum(sizes) - sizes
    answered = np.arange(1, len(risks) + 1)

    def from_each_row_on(terms: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(np.cumsum(terms[::-1])[::-1], starts) / sizes)[tie]

    # A row adds its mistake to every later rate, dilutes those rates, and has a rate of its own.
    influence = wrong * from_each_row_on(1 / answered) - from_each_row_on(risks / answered)
    influence += (np.add.reduceat(risks, starts) / sizes)[tie]
    return dataclasses.replace(estimate_mean(influence, count), value=float(risks.mean()))


def _risks(errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(np.repeat(errors / sizes, sizes)) / np.arange(1, sizes.sum() + 1)
