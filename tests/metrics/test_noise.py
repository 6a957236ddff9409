import numpy as np
import pytest
from scipy.special import softmax

from benchmarks.intervals import ACCURACIES, SHAPES, confidences, coverage
from ensmix.metrics import calibration, noise, score
from ensmix.metrics.binned_errors import binned_errors
from ensmix.metrics.noise import Estimate


def predictions(rng, count, overconfidence=0.0):
    confidence = 1 - rng.beta(1, 4, count) / 2
    wrong = rng.random(count) > confidence - overconfidence
    return np.column_stack([confidence, 1 - confidence]), wrong.astype(int)


@pytest.mark.parametrize("count", [20, 300, 5000])
def test_the_floor_is_the_mean_ece_of_a_calibrated_model(count):
    rng = np.random.default_rng(0)
    probs, labels = predictions(rng, count)
    redrawn = ((rng.random(count) > probs[:, 0]).astype(int) for _ in range(1000))
    mean = np.mean([calibration.by_confidence(probs, truth).error for truth in redrawn])
    assert score(labels, probs=probs)["ensemble"]["ece_floor"] == pytest.approx(mean, rel=0.05)


@pytest.mark.parametrize("count", [60, 2000])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("accuracy", ["calibrated", "half a point over", "ten points over"])
def test_the_interval_covers_the_true_ece_however_small(accuracy, shape, count):
    covered, _ = coverage(SHAPES[shape], ACCURACIES[accuracy], count, trials=150)
    assert covered >= 0.93


def test_the_interval_of_a_large_ece_is_not_needlessly_wide():
    covered, _ = coverage(SHAPES["unsure"], ACCURACIES["ten points over"], 5000, trials=400)
    assert covered < 0.99


def test_the_errors_over_all_classes_allow_that_a_calibrated_model_has_none():
    rng, lows = np.random.default_rng(0), []
    for _ in range(40):
        logits = 3 * rng.normal(size=(300, 5))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        found = binned_errors(softmax(logits, axis=1), labels, 300)
        lows += [value for key, value in found.items() if key.endswith("_low")]
    assert np.mean(np.equal(lows, 0)) >= 0.95


@pytest.mark.parametrize("gap", [0, 0.1])
def test_the_interval_of_a_mean_over_copies_of_the_same_examples_keeps_its_level(gap):
    """As for cE. An example that is unlucky in one copy is unlucky in all."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        luck, copies = rng.random(300), confidences(rng, 1, 300) * rng.uniform(0.9, 1, (10, 300))
        mean = Estimate.mean([noise.ece(one, luck < one - gap, 300) for one in copies])
        covered.append(mean.ends[0] <= gap <= mean.ends[1])
    assert np.mean(covered) >= 0.93


def test_a_large_set_sorted_by_outcome_has_the_normal_width():
    probs, labels = predictions(np.random.default_rng(0), 100_000, overconfidence=0.15)
    order = np.argsort(labels)
    found = score(labels[order], probs=probs[order])["ensemble"]
    expected = 2 * 1.96 * np.std(1 - labels - probs[:, 0]) / np.sqrt(len(labels))
    assert found["ece_high"] - found["ece_low"] == pytest.approx(expected, rel=0.15)


def test_copies_of_one_member_do_not_shrink_the_noise():
    probs, labels = predictions(np.random.default_rng(0), 200)
    result = score(labels, probs=np.repeat(probs[:, None], 4, axis=1))
    for key in ("ece_low", "ece_high", "ece_floor"):
        assert result["individual"][key] == pytest.approx(result["ensemble"][key])
