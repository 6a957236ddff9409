import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax
from scipy.stats import beta

from ensmix import InputError
from ensmix.core.dataset import Split
from ensmix.core.types import Prediction
from ensmix.metrics import LabelledPredictions, class_mix, conformal, referral, score
from ensmix.metrics.promises import Promises
from ensmix.metrics.referral import Answers
from ensmix.metrics.safeguards import Safeguards
from ensmix.metrics.temperature import helpful_temperature
from ensmix.predictors.calibrated import Calibrated
from ensmix.predictors.members import Members
from ensmix.report.verdict import verdict


def draws(count, seed, sharpness=1, prior=(0, 0, 0, 0)):
    """Log-probabilities that are calibrated at a sharpness of 1, and labels drawn from them."""
    random = np.random.default_rng(seed)
    logits = 3 * random.normal(size=(count, len(prior))) + prior
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return log_softmax(sharpness * logits, axis=1), labels


def labelled(log_probs, labels, **scores):
    probs = np.exp(log_probs)
    return LabelledPredictions(
        probs=probs, member_probs=probs[:, None], labels=labels, scores=scores
    )


def fitted(held_out, units=None, **promises):
    return Safeguards.fit(held_out, Promises(**{"max_error": 0.1} | promises), units)


def test_the_threshold_is_the_order_statistic_and_needs_enough_examples():
    probs = np.column_stack([np.arange(1, 20) / 20, np.arange(19, 0, -1) / 20])
    zeros = np.zeros(19, int)
    # The scores are 0.05, ..., 0.95, and ceil(20 * 0.9) = 18 picks 0.9.
    assert conformal.least_probabilities(probs, zeros, 0.9, per_class=False).tolist() == [0.1, 0.1]
    assert conformal.least_probabilities(probs, zeros, 0.9, per_class=True).tolist() == [0.1, 0]
    needed = conformal.fewest_examples(0.9)
    for count, least in ((needed, 0.05), (needed - 1, 0)):
        assert (
            conformal.least_probabilities(probs[:count], zeros[:count], 0.9, per_class=False)[0]
            == least
        )
    assert conformal.prediction_sets(probs[9:11], np.array([0.9, 0.9])).sum(axis=1).tolist() == [
        1,
        1,
    ]


def test_sets_cover_as_promised_and_only_per_class_sets_cover_a_rare_class():
    log_probs, labels = draws(20_000, 999, prior=(0, 0, 0, -7))
    probs, coverages = np.exp(log_probs), {}
    for per_class in (False, True):
        found = []
        for rows in np.random.default_rng(0).integers(len(labels), size=(200, 1500)):
            least = conformal.least_probabilities(
                probs[rows], labels[rows], 0.9, per_class=per_class
            )
            covered = probs[np.arange(len(labels)), labels] >= least[labels]
            found.append([covered.mean(), *np.bincount(labels, covered) / np.bincount(labels)])
        coverages[per_class] = np.mean(found, axis=0)
    assert coverages[False][0] == pytest.approx(0.9, abs=0.006)
    assert coverages[False][-1] < 0.8
    assert coverages[True].min() > 0.89


def test_the_error_promise_holds_with_its_certainty_and_is_not_idle():
    logits, labels = draws(30_000, 999)
    confidence, wrong = np.exp(logits.max(axis=1)), logits.argmax(axis=1) != labels
    errors, shares = [], []
    for rows in np.random.default_rng(0).integers(len(labels), size=(200, 600)):
        accepted = confidence >= referral.least_confidence(
            Answers(confidence[rows], wrong[rows]), 0.1
        )
        errors.append(wrong[accepted].mean() if accepted.any() else 0)
        shares.append(accepted.mean())
    assert np.mean(np.array(errors) <= 0.1) >= 0.87
    assert np.mean(shares) > 0.45


def test_a_few_confident_mistakes_do_not_refer_everything():
    confidence, wrong = np.linspace(1, 0.5, 1000), np.isin(np.arange(1000), (3, 10, 60))
    assert referral.least_confidence(Answers(confidence, wrong), 0.05) == 0.5


@given(st.integers(0, 10_000), st.integers(1, 2500))
def test_a_looser_limit_never_accepts_fewer(seed, count):
    log_probs, labels = draws(count, seed)
    answers = Answers(np.exp(log_probs.max(axis=1)).round(2), log_probs.argmax(axis=1) != labels)
    least = [referral.least_confidence(answers, limit) for limit in (0.02, 0.05, 0.06, 0.1, 0.3)]
    assert least == sorted(least, reverse=True)


def test_a_limit_out_of_reach_comes_with_one_in_reach_and_the_images_that_it_needs():
    def one_in_fifty_wrong(count):
        return Answers(np.linspace(1, 0.5, count), np.arange(count) % 50 == 25)

    answers = one_in_fifty_wrong(100)
    lowest, needed = referral.lowest_limit(answers), referral.examples_needed(answers, 0.05)
    assert lowest == np.ceil(100 * beta.ppf(0.9, 2, 49)) / 100
    assert referral.least_confidence(answers, 0.05) == math.inf
    assert referral.least_confidence(one_in_fifty_wrong(round(1.3 * needed)), 0.05) < 1
    assert referral.least_confidence(one_in_fifty_wrong(round(0.7 * needed)), 0.05) == math.inf
    assert referral.examples_needed(answers, 0.01) == math.inf


def test_ordinary_examples_are_called_unfamiliar_as_seldom_as_promised():
    bounds = [conformal.upper_bound(x, 0.99) for x in np.random.default_rng(0).random((500, 299))]
    assert 1 - np.mean(bounds) == pytest.approx(0.01, abs=0.001)


def test_many_images_of_a_few_units_promise_nothing():
    held_out = labelled(np.log(np.tile([0.99, 0.01], (180, 1))), np.zeros(180, int))
    alone, in_units = (
        fitted(held_out, units, max_error=0.05) for units in (None, np.arange(180) // 60)
    )
    assert alone.least_confidence < 1
    assert (in_units.least_confidence, in_units.counts.sum()) == (math.inf, 3)


def test_large_units_that_are_harder_cannot_hide_behind_many_small_ones():
    confidence = np.r_[np.linspace(0.99, 0.9, 200), np.full(100, 0.8)]
    held_out = labelled(np.log(np.c_[confidence, 1 - confidence]), (np.arange(300) >= 200) * 1)
    safeguards = fitted(held_out, np.arange(300).clip(max=200), max_error=0.05)
    assert safeguards.least_confidence == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("count", "sharpness", "harder", "answer"),
    [
        (3000, 1, 1, "Yes"),
        (3000, 3, 1, "Not here"),
        (3000, 0.5, 1, "Not at face"),
        (3000, 1, 0.4, "Not on these"),
        (50, 1, 1, "It"),
    ],
)
def test_the_verdict(count, sharpness, harder, answer):
    """Flatter logits make a harder task, on which the model is calibrated but its sets are not."""
    safeguards = fitted(labelled(*draws(3000, 0)))
    random = np.random.default_rng(1)
    logits = 3 * harder * random.normal(size=(count, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    probs = np.exp(log_softmax(sharpness * logits, axis=1))
    measured = safeguards.as_json() | {"test": safeguards.measured(labelled(np.log(probs), labels))}
    results = {"test": score(labels, probs=probs), "safeguards": measured}
    assert verdict(results, "abcd", ()).answer.startswith(answer)


@pytest.mark.parametrize(("of_one_class", "answer"), [(0.89, "Yes"), (0.8, "Not here")])
def test_the_verdict_holds_each_class_to_a_promise_for_each(of_one_class, answer):
    safeguards = fitted(labelled(*draws(3000, 0)), per_class=True)
    log_probs, labels = draws(3000, 1)
    measured = safeguards.measured(labelled(log_probs, labels))
    measured["class_coverage"][2] = of_one_class
    promised = safeguards.as_json() | {"test": measured}
    results = {"test": score(labels, logits=log_probs), "safeguards": promised}
    assert verdict(results, "abcd", ()).answer.startswith(answer)


@pytest.mark.parametrize(
    ("further", "sharpness", "answer"), [(0, 1, "Yes"), (1, 3, "Not on these")]
)
def test_the_verdict_notices_test_images_from_elsewhere(further, sharpness, answer):
    random = np.random.default_rng(0)
    safeguards = fitted(labelled(*draws(1000, 0), distance=random.normal(size=1000)))
    test = labelled(*draws(600, 1, sharpness), distance=random.normal(further, size=600))
    promised = safeguards.as_json() | {"test": safeguards.measured(test)}
    results = {"test": score(test.labels, probs=test.probs), "safeguards": promised}
    assert verdict(results, "abcd", ()).answer.startswith(answer)


@pytest.mark.parametrize("errors", [0, 1, 4])
def test_the_test_is_clopper_and_pearsons(errors):
    count = next(n for n in range(errors + 1, 500) if beta.ppf(0.9, errors + 1, n - errors) <= 0.05)
    for n, least in ((count, 0.7), (count - 1, math.inf)):
        assert (
            referral.least_confidence(Answers(np.full(n, 0.7), np.arange(n) < errors), 0.05)
            == least
        )


def test_a_temperature_is_kept_only_where_it_helps():
    kept = [helpful_temperature(*draws(300, seed)) != 1 for seed in range(30)]
    assert np.mean(kept) < 0.35
    assert helpful_temperature(*draws(1000, 0, sharpness=2)) == pytest.approx(2, rel=0.1)


def test_the_error_promise_for_each_class_holds_where_the_overall_one_hides_a_class():
    log_probs, labels = draws(40_000, 0, prior=(0, 0, 0, -4))
    said = log_probs.argmax(axis=1)
    labels = np.where((said == 3) & (np.arange(len(said)) % 4 == 0), 0, labels)  # It is too sure.
    whole = labelled(log_probs, labels)
    errors = {}
    for per_class_error in (False, True):
        safeguards = fitted(whole.take(slice(4000)), per_class_error=per_class_error)
        accepted = ~safeguards.decisions(whole.probs, {})["refer"]
        errors[per_class_error] = [(labels != c)[accepted & (said == c)] for c in range(4)]
    assert np.concatenate(errors[False]).mean() < 0.1 < 0.25 < errors[False][3].mean()
    assert all(len(wrong) > 4000 and wrong.mean() < 0.11 for wrong in errors[True][:3])
    assert not len(errors[True][3])


def test_expected_shares_move_the_probabilities_by_bayes_rule_and_the_promises_with_them():
    def sample(count, shares, seed):
        """Two unit normals, 2 apart, under a model that takes the second to be one in ten."""
        random = np.random.default_rng(seed)
        labels = random.choice(2, count, p=shares)
        x = random.normal(2 * labels - 1)
        log_probs = log_softmax(np.column_stack([0 * x, 2 * x + np.log(1 / 9)]), axis=1)
        return x, Prediction(log_probs=log_probs, members=log_probs[:, None]), labels

    _, held_out, labels = sample(20_000, (0.9, 0.1), 0)
    x, in_use, truth = sample(20_000, (0.4, 0.6), 1)
    errors = []
    for shares in ((), (0.4, 0.6)):
        stage = Calibrated(inner=Members(), class_shares=shares, protect_rare=False)
        state = stage.fit(held_out, Split(labels, labels))
        probs = np.exp(stage.apply(state, in_use).log_probs)
        accepted = ~Safeguards.from_state(state).decisions(probs, {})["refer"]
        errors.append((probs.argmax(axis=1) != truth)[accepted].mean())
    np.testing.assert_allclose(probs[:, 1], expit(2 * x + np.log(0.6 / 0.4)), atol=0.02)
    assert 0.03 < errors[1] < 0.055 < 0.2 < errors[0]


def test_classes_without_a_share_divide_the_rest():
    labels = np.repeat([0, 1, 2], [60, 20, 20])
    assert class_mix.resolve_class_shares({"c": 0.6}, "abc", labels) == (0.3, 0.1, 0.6)
    assert np.bincount(labels[class_mix.rows_in_mix(labels, (0.4, 0.1, 0.5))]).tolist() == [
        16,
        4,
        20,
    ]
    for named, message in (({"d": 0.1}, "no class"), ({"a": 0.5, "b": 0.5}, "add up to 100%")):
        with pytest.raises(InputError, match=message):
            class_mix.resolve_class_shares(named, "abc", labels)


def test_a_warning_about_the_data_lowers_the_verdict_and_nothing_is_proven():
    test = labelled(*draws(3000, 1))
    promised = fitted(labelled(*draws(3000, 0))).as_results(test)
    results = {"test": score(test.labels, probs=test.probs), "safeguards": promised}
    for warnings, answer, proof in (
        ([], "Yes", "are proven"),
        (["A leak."], "Perhaps", "cannot be called proven"),
    ):
        found = verdict(results | {"warnings": warnings}, "abcd", ())
        assert (found.answer.startswith(answer), proof in found.reasons[-1]) == (True, True)
