"""How much of a measured ECE is the noise of a finite set of examples."""

import functools
import math

import numpy as np

from ensmix.metrics import calibration

_RESAMPLES = 500
_MOST_BLOCKS = 10_000


def resampled_eces(probs: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The ECE of seeded bootstrap resamples of `count` examples.

    Each example has one row, or a run of rows if members are pooled. Sets of one size are
    resampled alike, so the results for several corruptions of the same images can be averaged.
    """
    block_of, weights = _resampling(count)
    confidence, bins = probs.max(axis=1), calibration.ECE_BINS
    residuals = (probs.argmax(axis=1) == labels) - confidence.astype(np.float64)
    blocks = np.repeat(block_of, len(labels) // count)
    cells = blocks * bins + calibration.confidence_bins(confidence)
    sums = np.bincount(cells, residuals, weights.shape[1] * bins).reshape(-1, bins)
    return np.abs(weights @ sums).sum(axis=1) / (weights @ np.bincount(blocks))


def interval(ece: float, resampled: np.ndarray) -> dict[str, float]:
    """The middle 95% of the resamples, moved to centre on `ece`: resampling biases it upwards."""
    low, high = (np.quantile(resampled, (0.025, 0.975)) - resampled.mean() + ece).clip(0, 1)
    return {"ece_low": float(low), "ece_high": float(high)}


def ece_floor(bins: calibration.Calibration, count: int) -> float:
    """The ECE to expect of a perfectly calibrated model with these confidences on `count` examples.

    The right answers in each bin are taken to be binomial.
    """
    sizes = np.ceil(bins.count * count / bins.count.sum()).astype(int)
    gaps = [_mean_gap(n, p) for n, p in zip(sizes.tolist(), bins.confidence, strict=True)]
    return float(np.average(gaps, weights=bins.count))


def _mean_gap(n: int, p: float) -> float:
    """`E|X / n - p|` for `X ~ Binomial(n, p)`, by de Moivre's formula."""
    if n == 0 or not 0 < p < 1:
        return 0.0
    m = min(math.floor(n * p) + 1, n)
    log_ways = math.lgamma(n + 1) - math.lgamma(m + 1) - math.lgamma(n - m + 1)
    return 2 * m / n * math.exp(log_ways + m * math.log(p) + (n - m + 1) * math.log1p(-p))


@functools.lru_cache(maxsize=1)
def _resampling(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each example's block, and how often each resample draws each block.

    A block is one example or, in a large set, a random handful, which bounds the cost.
    """
    random, blocks = np.random.RandomState(0), min(count, _MOST_BLOCKS)
    draws = (random.randint(blocks, size=blocks) for _ in range(_RESAMPLES))
    weights = np.array([np.bincount(drawn, minlength=blocks) for drawn in draws], np.float64)
    return random.permutation(count) % blocks, weights
