"""Intervals over seeds and examples. In each simulation a seed is a model with its own error."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.intervals import confidences
from ensmix.metrics import noise
from ensmix.metrics.noise import estimate_mean
from ensmix.metrics.seeds import mean_and_spread, paired_difference


def test_seeds_that_differ_widen_the_interval_to_students():
    values = [0.15, 0.196, 0.17]
    row = mean_and_spread([{"ece": v, "ece_low": v, "ece_high": v} for v in values])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row["ece_low"], row["ece_high"]) == pytest.approx(expected)


def test_seeds_that_agree_keep_the_interval_over_examples():
    seed = {"ece": 0.1, "ece_low": 0.07, "ece_high": 0.12}
    assert {key: mean_and_spread([seed] * 3)[key] for key in seed} == pytest.approx(seed)


def eces(rng, gaps, count=1000):
    """For models that are each too confident by its gap, on the same examples."""
    confidence, luck = confidences(rng, 1, count), rng.random(count)
    return [noise.ece(confidence, luck < confidence - gap, count) for gap in gaps]


@pytest.mark.parametrize(("mean", "spread"), [(0, 0), (0.01, 0.002), (0.15, 0.03)])
def test_the_interval_of_a_mean_ece_keeps_its_level(mean, spread):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        found = eces(rng, rng.normal(mean, spread, 3))
        row = mean_and_spread([{"ece": one.value} | one.interval("ece") for one in found])
        covered.append(row["ece_low"] <= mean <= row["ece_high"])
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize(("base", "spread"), [(0, 0), (0.1, 0.02)])
@pytest.mark.parametrize("their_seeds", [(0, 1, 2), (5, 6)])
def test_the_interval_of_a_difference_in_ece_keeps_its_level(their_seeds, base, spread):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        found = eces(rng, rng.normal([base + 0.05] * 3 + [base] * len(their_seeds), spread))
        theirs = dict(zip(their_seeds, found[3:], strict=True))
        _, low, high = paired_difference(dict(enumerate(found[:3])), theirs)
        covered.append(low <= 0.05 <= high)
    assert np.mean(covered) >= 0.92


def test_pairing_cancels_what_examples_and_seeds_have_in_common():
    rng = np.random.default_rng(0)
    theirs = 10 * rng.normal(size=5000) + 10 * rng.normal(size=(3, 1))
    ours = theirs + (gain := rng.normal(0.1, 1, 5000))
    seeds = ({n: estimate_mean(one, 5000) for n, one in enumerate(rows)} for rows in (ours, theirs))
    value, low, high = paired_difference(*seeds)
    expected = stats.ttest_rel(ours.mean(axis=0), theirs.mean(axis=0)).confidence_interval()
    assert value == pytest.approx(gain.mean())
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.15)
