"""How much a figure would vary with other examples: its interval, and the floor of the ECE."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensmix.metrics import calibration

NORMAL_95 = 1.959964
_MOST_BLOCKS = 250
_SPLITS = 64


@dataclasses.dataclass(frozen=True)
class Estimate:
    value: float
    noise: np.ndarray
    """How far each block of examples moves the value."""
    step: float
    """How far one more mistake would move the value."""
    too_high: float = 0.0
    """How much too high the value may be on average, over sets of this many examples."""
    too_low: float = 0.0

    @classmethod
    def of_sums(cls, sums: np.ndarray, sizes: np.ndarray, too_high: float = 0.0) -> "Estimate":
        """Estimates the mean of rows from their sum and their number in each block."""
        rows = max(1, sizes.sum())
        value = float(sums.sum() / rows)
        return cls(value, (sums - value * sizes) / rows, 1 / rows, too_high / rows)

    @classmethod
    def mean(cls, parts: Sequence["Estimate"]) -> "Estimate":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        means: list[Any] = [sum(values) / len(parts) for values in fields]
        return cls(*means)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.value - other.value,
            self.noise - other.noise,
            max(self.step, other.step),
            too_high=self.too_high + other.too_low,
            too_low=self.too_low + other.too_high,
        )

    @property
    def ends(self) -> tuple[float, float]:
        """The ends of the 95% interval. Like Wilson's, it allows for mistakes too rare to show."""
        blocks = len(self.noise)
        variance = self.noise @ self.noise * blocks / max(1, blocks - 1)
        reach = NORMAL_95 * math.sqrt(variance + (NORMAL_95 * self.step) ** 2)
        return self.value - self.too_high - reach, self.value + self.too_low + reach

    def interval(self, name: str) -> dict[str, float]:
        """Returns the interval as `NAME_low` and `NAME_high`, for a figure between 0 and 1."""
        low, high = self.ends
        return {f"{name}_low": max(0.0, float(low)), f"{name}_high": min(1.0, float(high))}


def estimate_mean(values: np.ndarray, count: int) -> Estimate:
    """Estimates a mean. Each of `count` examples has one value, or more if members are pooled."""
    block = blocks_of(count, values.size)
    found = Estimate.of_sums(np.bincount(block, values.ravel()), np.bincount(block))
    return dataclasses.replace(found, step=1 / count)


def estimate_binned_error(
    residuals: np.ndarray, bins: np.ndarray, block: np.ndarray, count: int
) -> Estimate:
    """Estimates the sum over bins of `|sum of residuals|`, divided by the number of rows.

    `block` is from `blocks_of(count)`.

    Noise raises this error, since each bin's sign is taken from the residuals that it then
    multiplies. If each half of the examples takes its signs from the other half, the sum is on
    average at most the true error. So the difference between the two sums bounds the bias.
    """
    blocks = min(count, _MOST_BLOCKS)
    block, width = block.astype(int), int(bins.max()) + 1
    sums = np.bincount(block * width + bins, residuals, blocks * width).reshape(blocks, width)
    signed, halves = sums @ np.sign(sums.sum(axis=0)), _halves(blocks) @ sums
    crossed = np.sum(np.sign(halves) * halves[::-1]) / _SPLITS
    sizes = np.bincount(block, minlength=blocks)
    found = Estimate.of_sums(signed, sizes, max(0.0, signed.sum() - crossed))
    return dataclasses.replace(found, step=max(found.step, 1 / count))


def blocks_of(count: int, rows: int) -> np.ndarray:
    """Returns each row's block. The rows of one example share a block."""
    return np.repeat(_assign_blocks(count), rows // count)


@functools.lru_cache(maxsize=4)
def _assign_blocks(count: int) -> np.ndarray:
    return (np.random.RandomState(0).permutation(count) % _MOST_BLOCKS).astype(np.int16)


@functools.cache
def _halves(blocks: int) -> np.ndarray:
    """Returns which blocks are in each half, `[2, splits, blocks]`. One split would be noisy."""
    random = np.random.RandomState(0)
    first = np.array([random.permutation(blocks) % 2 for _ in range(_SPLITS)], np.float64)
    return np.stack([first, 1 - first])


def ece(
    confidence: np.ndarray, right: np.ndarray, count: int, bins: int = calibration.ECE_BINS
) -> Estimate:
    """Estimates the ECE. Each of `count` examples has one row, or several if members are pooled."""
    residuals, block = right - confidence.astype(np.float64), blocks_of(count, len(right))
    return estimate_binned_error(
        residuals, calibration.confidence_bins(confidence, bins), block, count
    )


def interval_of_mean(values: np.ndarray, name: str, least: float) -> dict[str, float]:
    """Returns the 95% interval of the mean, by the normal approximation."""
    reach = NORMAL_95 * values.std(ddof=min(1, len(values) - 1)) / math.sqrt(len(values))
    low, high = max(least, values.mean() - reach), values.mean() + reach
    return {f"{name}_low": float(low), f"{name}_high": float(high)}


def interval_of_share(share: float, count: int, name: str) -> dict[str, float]:
    """Returns Wilson's interval, which has a width even when every example is right."""
    weight = NORMAL_95**2 / count
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + side * reach) / (1 + weight) for side in (-1, 1))
    return {f"{name}_low": max(0.0, low), f"{name}_high": min(1.0, high)}


def ece_floor(bins: calibration.Calibration, count: int) -> float:
    """Returns the expected ECE of a calibrated model with these confidences on `count` examples.

    The right answers in each bin are taken to be binomial.
    """
    sizes = np.ceil(bins.count * count / bins.count.sum()).astype(int)
    gaps = [_mean_gap(n, p) for n, p in zip(sizes.tolist(), bins.confidence, strict=True)]
    return float(np.average(gaps, weights=bins.count))


def _mean_gap(n: int, p: float) -> float:
    """Returns `E|X / n - p|` for `X ~ Binomial(n, p)`, by de Moivre's formula."""
    if n == 0 or not 0 < p < 1:
        return 0.0
    m = min(math.floor(n * p) + 1, n)
    log_ways = math.lgamma(n + 1) - math.lgamma(m + 1) - math.lgamma(n - m + 1)
    return 2 * m / n * math.exp(log_ways + m * math.log(p) + (n - m + 1) * math.log1p(-p))
