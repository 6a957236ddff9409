import jax
import numpy as np
import pytest

from ensmix.augment import Problem
from ensmix.augment.camixup import CAMixup
from ensmix.augment.ensemble_camixup import EnsembleCAMixup
from ensmix.augment.forgetting_camixup import ForgettingCAMixup
from ensmix.augment.sharpened_mixup import SharpenedMixup
from ensmix.augment.smooth_camixup import SmoothCAMixup
from ensmix.metrics import LabelledPredictions
from tests.batches import applied, batch_of

pytestmark = pytest.mark.usefixtures("strict_dtypes")


def validation(member_probs, labels):
    member_probs = np.array(member_probs, np.float32)
    return LabelledPredictions(
        probs=member_probs.mean(axis=1), member_probs=member_probs, labels=np.array(labels)
    )


def test_the_ensembles_gate_stays_off_where_only_its_members_are_overconfident():
    # On class 0, each member is sure and wrong once in three, which the other two outvote.
    right, wrong = [0.9, 0.1], [0.1, 0.9]
    outvoted = [np.roll([wrong, right, right], shift, axis=0) for shift in range(3)]
    seen, off = validation([*outvoted, [right] * 3], [0, 0, 0, 1]), np.zeros((3, 2))
    assert CAMixup(alpha=1).adapt(off, seen).tolist() == [[1, 1]] * 3
    assert EnsembleCAMixup(alpha=1).adapt(off, seen).tolist() == [[0, 1]] * 3


def test_the_smooth_gate_moves_by_a_gap_that_is_shrunk_towards_the_overall_one():
    # The gaps are +0.2 on three examples, -0.8 on one, and so -0.05 overall. Class 2 has none.
    seen = validation([[[0.8, 0.2, 0]]] * 4, [0, 0, 0, 1])
    gate = SmoothCAMixup(alpha=1, rate=0.5, prior_count=1).adapt(np.full((1, 3), 0.5), seen)
    shrunk = np.array([(3 * 0.2 - 0.05) / 4, (-0.8 - 0.05) / 2, -0.05])
    np.testing.assert_allclose(gate[0], 0.5 - 0.5 * shrunk, atol=1e-6)
    gate = SmoothCAMixup(alpha=0.7, rate=100).adapt(np.full((1, 2), 0.5), seen.take(slice(3)))
    assert gate.tolist() == [[0, 0]]
    gate = SmoothCAMixup(alpha=0.7, rate=100).adapt(np.full((1, 2), 0.5), seen.take(slice(3, 4)))
    assert gate.tolist() == [[0.7, 0.7]]


@pytest.mark.parametrize(("softness", "power"), [(1, 1), (0.5, 2), (0, 50)])
def test_sharpened_mixup_mixes_every_input_and_raises_the_targets_to_a_power(softness, power):
    one_hot = np.eye(20)[:, None]  # So that a mixed input is what Mixup's target would be.
    mixed = applied(SharpenedMixup(), batch_of(one_hot), np.float32(softness))
    assert mixed.inputs.max() < 1
    raised = mixed.inputs.astype(np.float64) ** power
    np.testing.assert_allclose(mixed.targets, raised / raised.sum(-1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize(("labels", "softness"), [([0, 0], 0.1), ([0, 1], 1), ([0, 0, 0, 1], 0.6)])
def test_the_softness_moves_against_the_gap(labels, softness):
    seen = validation([[[0.8, 0.2]]] * len(labels), labels)
    assert SharpenedMixup(rate=2).adapt(0.5, seen) == pytest.approx(softness)


@pytest.mark.parametrize("examples", [7, 10])
def test_forgetting_is_counted_as_by_hand_and_gates_each_pair(examples):
    random, gate, rows = np.random.default_rng(0), ForgettingCAMixup(alpha=5), 5
    state = gate.init(Problem(members=2, num_classes=rows, num_examples=examples, input_shape=(1,)))
    observe, sightings = jax.jit(gate.observe), [[[] for _ in range(examples)] for _ in range(2)]
    for _ in range(40):
        index = np.stack([random.permutation(examples)[:rows] for _ in range(2)], axis=1)
        batch = batch_of(np.zeros((rows, 2, 1))).replace(index=index.astype(np.int32))
        right = random.random((rows, 2)) < [0.5, 0.9]
        state = observe(state, batch, np.where(right[..., None], 1, -1) * np.array(batch.targets))
        for (row, member), example in np.ndenumerate(index):
            sightings[member][example].append("r" if right[row, member] else "w")
    counts = np.array([["".join(seen).count("rw") for seen in own] for own in sightings])
    np.testing.assert_array_equal(state.counts, counts)
    np.testing.assert_array_equal(state.twice_median, 2 * np.median(counts, axis=1))

    own = counts[[0, 1], index]
    expected = own + np.roll(own, -1, axis=0) > 2 * np.median(counts, axis=1)
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(applied(gate, batch, state).targets.max(axis=-1) < 1, expected)
