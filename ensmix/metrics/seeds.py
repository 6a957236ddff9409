"""Combines the figures of several seeds."""

import math
import statistics
from collections.abc import Mapping, Sequence

from ensmix.metrics.noise import Estimate

_LEAST = {"confidence_gap": -1.0}
_UNBOUNDED = ("nll", "brier")
Seeds = dict[int, Estimate]


def mean_and_spread(seeds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Returns each figure's mean and, with several seeds, their standard deviation as `KEY_sd`.

    An interval, which in one seed covers only the choice of examples, grows to cover seeds too.
    """
    shared = [key for key in (seeds[0] if seeds else ()) if all(key in seed for seed in seeds)]
    row = {key: statistics.fmean(seed[key] for seed in seeds) for key in shared}
    for key in shared if len(seeds) > 1 else ():
        values = [seed[key] for seed in seeds]
        row[f"{key}_sd"] = statistics.stdev(values)
        if (low := f"{key}_low") in row:
            ends = widen_interval(row[key], row[low], row[f"{key}_high"], margin_over_seeds(values))
            row[low] = max(
                ends[0], _LEAST.get(key.rpartition(".")[2].removeprefix("corrupted_"), 0.0)
            )
            row[f"{key}_high"] = ends[1] if key.endswith(_UNBOUNDED) else min(ends[1], 1.0)
    return row


def margin_over_seeds(values: Sequence[float]) -> float:
    """Returns half the width of Student's 95% interval for the mean, or 0 for one seed."""
    if len(values) < 2:
        return 0.0
    from scipy.special import stdtrit  # `ensmix score` should not wait for it.

    error = statistics.stdev(values) / math.sqrt(len(values))
    return float(stdtrit(len(values) - 1, 0.975)) * error


def widen_interval(value: float, low: float, high: float, reach: float) -> tuple[float, float]:
    """Widens an interval around `value` by the `reach` of an independent source of noise."""
    return value - math.hypot(value - low, reach), value + math.hypot(high - value, reach)


def paired_difference(ours: Seeds, theirs: Seeds) -> tuple[float, float, float]:
    """Returns the difference of the means over seeds, and its 95% interval.

    Examples are always paired. Seeds are paired if both have the same ones.
    """
    difference = Estimate.mean(list(ours.values())) - Estimate.mean(list(theirs.values()))
    if ours.keys() == theirs.keys():
        reach = margin_over_seeds([ours[seed].value - theirs[seed].value for seed in ours])
    else:
        apart = ([one.value for one in seeds.values()] for seeds in (ours, theirs))
        reach = math.hypot(*map(margin_over_seeds, apart))
    return difference.value, *widen_interval(difference.value, *difference.ends, reach)
