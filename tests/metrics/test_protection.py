import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta

from ensmix.metrics import LabelledPredictions, protection, score
from ensmix.metrics.promises import Promises
from ensmix.metrics.safeguards import Safeguards
from ensmix.report.promises import cautions
from ensmix.report.verdict import verdict


def parts(good, defects, seed):
    """Two unit normals, 2 apart, under a model that takes the second to be one in 31."""
    labels = np.repeat([0, 1], [good, defects])
    chance = expit(2 * np.random.default_rng(seed).normal(2 * labels - 1) - np.log(30))
    probs = np.c_[1 - chance, chance]
    return LabelledPredictions(probs=probs, member_probs=probs[:, None], labels=labels)


NEW = parts(4000, 4000, 1000)


def missed_and_referred(safeguards):
    refer = safeguards.decisions(NEW.probs, {})["refer"]
    return (~refer & (NEW.classes == 0))[NEW.labels == 1].mean(), refer[NEW.labels == 0].mean()


def test_a_rare_class_is_missed_at_most_as_often_as_the_report_expects():
    fits = [Safeguards.fit(parts(300, 10, seed), Promises(max_error=0.2)) for seed in range(60)]
    missed, referred = np.mean([*map(missed_and_referred, fits)], axis=0)
    assert fits[0].expected_misses.tolist() == [1, 1 / 11]
    assert (0.04 < missed < 1 / 11, referred < 0.4) == (True, True)
    bare = Safeguards.fit(parts(300, 10, 0), Promises(max_error=0.2, protect_rare=False))
    assert missed_and_referred(bare)[0] > 0.6


def test_a_small_class_is_rare_only_beside_those_that_it_is_taken_for():
    labels = np.repeat([0, 1, 2, 3], [100, 10, 10, 10])
    taken_for = np.array([1, 0, 3, 2])[labels]
    probs = 0.7 * np.eye(4)[labels] + 0.3 * np.eye(4)[taken_for]
    is_rare = protection.rare_classes(probs, labels, np.bincount(labels))
    assert is_rare.tolist() == [False, True, False, False]


@pytest.mark.parametrize(("count", "share"), [(21, 0.9), (22, 0.9), (100, 0.9), (300, 0.99)])
def test_catching_takes_the_highest_threshold_that_is_certain_enough(count, share):
    ranks = np.arange(1, count + 1)
    allowed = ranks[beta.cdf(1 - share, ranks, count + 1 - ranks) >= 0.9]
    least, _ = protection.threshold(ranks / 1000, ranks, share, is_rare=False)
    assert least == allowed.max(initial=0) / 1000
    assert (least > 0) == (count >= protection.fewest_to_catch(share))


def test_catching_holds_as_often_as_it_says_and_counts_each_unit_once():
    promises = Promises(catch=(0, 0.9), max_error=0.9)
    scores = np.sort(NEW.probs[NEW.labels == 1, 1])
    held = []
    for seed in range(300):
        least, _ = protection.threshold(parts(0, 40, seed).probs[:, 1], scores, 0.9, is_rare=False)
        held.append(scores.searchsorted(least) <= 0.1 * len(scores))
    assert 0.87 < np.mean(held) < 0.97
    missed, referred = missed_and_referred(Safeguards.fit(parts(300, 40, 0), promises))
    assert (0 < missed < 0.15, referred < 0.6) == (True, True)
    in_pairs = Safeguards.fit(parts(300, 40, 0), promises, np.arange(340) // 2)
    assert (in_pairs.class_units[1], missed_and_referred(in_pairs)[0]) == (20, 0)


@pytest.mark.parametrize(
    ("defects", "catch", "words"),
    [
        (10, (), "up to about 9% of that class"),
        (3, (), "needs 2 more independent"),
        (10, (0, 0.9), "needs 12 more independent"),
    ],
)
def test_the_first_screen_says_what_a_class_can_expect(defects, catch, words):
    safeguards, test = (
        Safeguards.fit(parts(300, defects, 0), Promises(catch=catch)),
        parts(3000, 100, 1),
    )
    figures = score(test.labels, probs=test.probs)
    results = {"test": figures, "safeguards": safeguards.as_results(test)}
    (said,) = cautions(results, ("ok", "defect"))
    assert words in said
    assert '"defect"' in said
    reasons = verdict(results, ("ok", "defect"), ()).reasons
    assert any("too few images to protect" in reason for reason in reasons) == (defects == 3)
