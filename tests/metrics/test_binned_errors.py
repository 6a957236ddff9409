import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from ensmix.metrics.binned_errors import binned_errors


def error(pairs, bin_of):
    gaps = {}
    for value, outcome in pairs:
        gaps[bin_of(value)] = gaps.get(bin_of(value), 0) + outcome - value
    return sum(map(abs, gaps.values())) / len(pairs)


def equal_width(pairs):
    return error(pairs, lambda value: sum(value > m / 30 for m in range(1, 30)))


def equal_count(pairs):
    return error(pairs, lambda value: 30 * sum(v < value for v, _ in pairs) // len(pairs))


@given(st.integers(0, 2**32 - 1), st.integers(1, 90), st.integers(2, 4), st.sampled_from([1, 2, 9]))
def test_agrees_with_brute_force_in_any_order(seed, count, classes, decimals):
    rng = np.random.default_rng(seed)
    probs = softmax(4 * rng.normal(size=(count, classes)), axis=1).round(decimals)
    labels = rng.integers(classes, size=count)
    columns = [list(zip(probs[:, c], labels == c, strict=True)) for c in range(classes)]
    surviving = [[pair for pair in column if pair[0] > 0.01] for column in columns]
    top = list(zip(probs.max(axis=1), probs.argmax(axis=1) == labels, strict=True))
    order = rng.permutation(count)
    assert binned_errors(probs[order], labels[order]) == pytest.approx(
        {
            "adaptive_ece": equal_count(top),
            "sce": np.mean([equal_width(column) for column in columns]),
            "ace": np.mean([equal_count(column) for column in columns]),
            "tace": np.mean([equal_count(column) for column in surviving if column]),
        }
    )


def test_tace_leaves_out_a_class_with_nothing_above_the_threshold():
    errors = binned_errors(np.array([[0.7, 0.29, 0.01]], np.float32), np.array([0]))
    assert (errors["tace"], errors["ace"]) == pytest.approx((0.59 / 2, 0.6 / 3))
