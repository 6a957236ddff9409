import numpy as np
import pytest

from ensmix.metrics import calibration, noise, score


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


def test_the_interval_covers_the_true_error_about_95_times_in_100():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        probs, labels = predictions(rng, 1000, overconfidence=0.15)
        ece = calibration.by_confidence(probs, labels).error
        found = noise.interval(ece, noise.resampled_eces(probs, labels, 1000))
        covered.append(found["ece_low"] <= 0.15 <= found["ece_high"])
    assert 0.91 <= np.mean(covered) <= 0.98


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
