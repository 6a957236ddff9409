import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from ensmix import InputError
from ensmix.metrics import diversity, score
from ensmix.metrics.detection import entropy, flag_accuracy, score_detection
from ensmix.metrics.mixup_loss import mixed_loss_by_size
from ensmix.report.tabulate import describe_diversity


@given(st.integers(0, 2**32 - 1), st.integers(1, 60), st.integers(1, 60))
def test_detection_agrees_with_scikit_learn_on_ties(seed, count_in, count_out):
    rng = np.random.default_rng(seed)
    inside, outside = rng.integers(20, size=count_in), rng.integers(5, 25, size=count_out)
    scores, is_out = np.r_[inside, outside], np.arange(count_in + count_out) >= count_in
    accepted_out, accepted_in, _ = sk.roc_curve(~is_out, -scores, drop_intermediate=False)
    assert flag_accuracy(inside, outside, np.linspace(0, 10, 101)) == pytest.approx(
        sk.accuracy_score(is_out, scores > 9.5)
    )
    assert score_detection(inside, outside) == pytest.approx(
        {
            "aupr": sk.average_precision_score(is_out, scores),
            "aupr_in": sk.average_precision_score(~is_out, -scores),
            "auroc": sk.roc_auc_score(is_out, scores),
            "fpr95": accepted_out[np.argmax(accepted_in >= 0.95)],
        }
    )


def test_huge_scores_do_not_saturate():
    assert score_detection([1e4], [2e4])["auroc"] == 1


@pytest.mark.parametrize("outside", [[], [np.nan], [[1, 2]]])
def test_scores_that_cannot_be_ranked_are_refused(outside):
    with pytest.raises(InputError, match="The outside scores"):
        score_detection([1], outside)


def test_entropy_is_scipys_even_at_zero():
    probs = np.array([[1, 0, 0], [0.2, 0.3, 0.5]], np.float32)
    np.testing.assert_allclose(entropy(probs), stats.entropy(probs, axis=1), atol=1e-6)


def test_disagreement_counts_pairs_of_different_members():
    member_probs = np.random.default_rng(0).random((30, 5, 3))
    expected = [
        np.mean([a != b for a, b in itertools.combinations(row, 2)])
        for row in member_probs.argmax(axis=-1)
    ]
    np.testing.assert_allclose(diversity.disagreement(member_probs), expected)


def test_the_mixup_loss_of_each_size():
    members, pairs, lam = np.array([[[0.9, 0.1], [0.3, 0.7]]]), np.array([[0, 1]]), np.array([0.75])
    one, other, both = (-np.log(p) @ [0.75, 0.25] for p in ([0.9, 0.1], [0.3, 0.7], [0.6, 0.4]))
    assert mixed_loss_by_size(members, pairs, lam) == pytest.approx([(one + other) / 2, both])


@pytest.mark.parametrize(
    ("count", "differing", "collapsed"), [(400, 0.05, True), (400, 0.2, False), (40, 0.05, None)]
)
def test_a_summary_says_when_members_have_collapsed(count, differing, collapsed):
    # The first member errs on the last quarter. The second also does on the first few.
    first = np.where(np.arange(count) < 0.75 * count, 0.9, 0.1)
    second = np.where(np.arange(count) < differing * count, 0.3, first)
    of_class_0 = np.stack([first, second], axis=1)
    summary = score(np.zeros(count, int), probs=np.stack([of_class_0, 1 - of_class_0], axis=-1))
    entropies = stats.bernoulli([0.6, 0.9, 0.3]).entropy()
    assert summary["diversity"] == pytest.approx(
        {
            "disagreement": differing,
            "mutual_information": differing * (entropies[0] - entropies[1:].mean()),
            "accuracy_gain": differing / 2,
            "nll_gain": differing * (np.log(0.6) - np.log([0.9, 0.3]).mean()),
            "collapsed": collapsed,
        }
    )
    assert ("collapsed" in " ".join(describe_diversity(summary))) == bool(collapsed)
