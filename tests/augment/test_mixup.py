import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ensmix import InputError
from ensmix.augment import Problem
from ensmix.augment.camixup import CAMixup
from ensmix.augment.distributions import dirichlet
from ensmix.augment.label_smoothing import LabelSmoothing
from ensmix.augment.mixup import Mixup
from ensmix.metrics import LabelledPredictions
from tests.batches import applied, batch_of

pytestmark = pytest.mark.usefixtures("strict_dtypes")


def inputs(rows, members=2):
    return np.random.default_rng(0).normal(size=(rows, members, 3)).astype(np.float32)


@pytest.mark.parametrize("rows", [2, 7])
def test_each_row_is_mixed_with_the_next_like_its_target(rows):
    mixed = applied(Mixup(alpha=2), batch_of(inputs(rows)))
    expected = np.einsum("bkj,jkd->bkd", mixed.targets, inputs(rows))
    np.testing.assert_allclose(mixed.inputs, expected, atol=1e-6)
    for row, targets in enumerate(mixed.targets):
        assert ((targets[:, row] >= 0.5) & (targets[:, row] < 1)).all()
        np.testing.assert_allclose(targets[:, (row + 1) % rows], 1 - targets[:, row])
        assert targets[0, row] != targets[1, row]


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_the_weight_is_a_folded_beta(alpha):
    labels = np.arange(20_000)[:, None] % 2
    weights = applied(Mixup(alpha=alpha), batch_of(inputs(20_000, 1), labels, 2)).targets.max(-1)
    assert (
        stats.kstest(weights.ravel(), lambda w: 2 * stats.beta.cdf(w, alpha, alpha) - 1)[1] > 0.01
    )


def test_dirichlet_has_beta_marginals():
    alpha = np.array([0.2, 1, 5], np.float32)
    samples = np.asarray(dirichlet(jax.random.key(0), jnp.tile(alpha, (50_000, 1))))
    for column, a in zip(samples.T, alpha, strict=True):
        assert stats.kstest(column, stats.beta(a, alpha.sum() - a).cdf)[1] > 0.01


@pytest.mark.parametrize("alpha", [0, 1e-6])
def test_a_vanishing_alpha_leaves_the_batch(alpha):
    np.testing.assert_allclose(applied(Mixup(alpha=alpha), batch_of(inputs(8))).inputs, inputs(8))


def validation(confidence_in_class_0, labels):
    first = np.array(confidence_in_class_0, np.float32)
    member_probs = np.stack([first, 1 - first, 0 * first], axis=-1)
    return LabelledPredictions(
        probs=member_probs.mean(axis=1), member_probs=member_probs, labels=np.array(labels)
    )


def test_the_gate_follows_each_members_gap_on_each_true_class():
    # Member 0 is right but unsure on class 0, and wrong on class 1. Member 1 is exactly
    # calibrated on class 0, which counts as on, and unsure on class 1. Class 2 has no example.
    seen = validation([[0.8, 1.0], [0.9, 0.3]], labels=[0, 1])
    before = np.array([[0.5, 0, 0.5], [0, 0.5, 0]], np.float32)
    assert CAMixup(alpha=0.5).adapt(before, seen).tolist() == [[0, 0.5, 0.5], [0.5, 0, 0]]


@pytest.mark.parametrize("alpha", [0.9, 1, 2])
def test_only_rows_whose_gate_is_on_are_mixed(alpha):
    camixup = CAMixup(alpha=alpha)
    gate = camixup.init(Problem(members=2, num_classes=3, num_examples=9, input_shape=(3,)))
    assert not gate.any()
    gate = camixup.adapt(gate, validation([[0.8, 1.0], [0.9, 0.3]], labels=[0, 1]))

    labels = np.repeat(np.arange(9)[:, None] % 3, 2, axis=1)
    mixed = applied(camixup, batch_of(inputs(9), labels, 3), gate)
    on = labels == [1, 0]
    np.testing.assert_array_equal((mixed.inputs != inputs(9)).any(axis=-1), on)
    np.testing.assert_array_equal(mixed.targets.max(axis=-1) < 1, on)


def test_a_gate_by_group_ignores_the_class():
    camixup = CAMixup(alpha=1, by="group")
    problem = Problem(members=2, num_classes=3, num_examples=8, input_shape=(3,))
    with pytest.raises(InputError, match="no groups"):
        camixup.init(problem)
    gate = camixup.init(dataclasses.replace(problem, num_groups=4))
    seen = validation([[0.8, 1.0], [0.9, 0.3]], labels=[0, 1])
    gate = camixup.adapt(gate, dataclasses.replace(seen, groups=np.array([3, 2])))
    assert gate.tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]]

    groups = np.repeat(np.arange(8)[:, None] % 4, 2, axis=1)
    mixed = applied(camixup, batch_of(inputs(8)).replace(group=groups), gate)
    np.testing.assert_array_equal((mixed.inputs != inputs(8)).any(axis=-1), groups == [2, 3])


def test_label_smoothing_spares_an_extra_class():
    smoothing = LabelSmoothing(amount=0.3)
    state = smoothing.init(Problem(members=1, num_classes=3, num_examples=1, input_shape=(3,)))
    targets = applied(smoothing, batch_of(inputs(1, 1), [[1]], num_classes=4), state).targets
    np.testing.assert_allclose(targets[0, 0], [0.1, 0.8, 0.1, 0], atol=1e-6)
