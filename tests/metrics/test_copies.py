import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from ensmix.metrics.bursts import clusters, find_look_alikes
from ensmix.metrics.copies import near_copies, units_of
from ensmix.metrics.neighbours import comparable, nearest_pairs


def together(units):
    return units[:, None] == units[None]


def test_units_are_linked_however_indirectly():
    first, second = np.random.default_rng(0).integers(150, size=(2, 100))
    expected = np.linalg.matrix_power(1.0 * (together(first) | together(second)), 100) > 0
    np.testing.assert_array_equal(together(units_of(100, first, None, second)), expected)


def test_a_small_search_is_exact():
    x = comparable(np.random.default_rng(0).normal(size=(50, 5)))
    best = np.argsort(-x @ x.T)[:, 1:9]
    expected = {(max(row, n), min(row, n)) for row in range(50) for n in best[row]}
    pairs = nearest_pairs(x)
    assert {*zip(pairs.later, pairs.earlier, strict=True)} == expected
    np.testing.assert_allclose(pairs.cosines, (x @ x.T)[pairs.later, pairs.earlier], atol=1e-6)


@pytest.mark.parametrize("leaf", [16, 512])
def test_a_near_copy_points_to_its_original(monkeypatch, leaf):
    monkeypatch.setattr("ensmix.metrics.neighbours._LEAF", leaf)
    random = np.random.default_rng(0)
    originals = random.normal(size=(300, 100))
    vectors = np.vstack([originals, originals[:100] + random.normal(0, 0.2, (100, 100))])
    pairs, rows = nearest_pairs(comparable(vectors)), np.arange(400)
    assert near_copies(pairs, rows % 2).tolist() == [*range(300), *range(100)]
    assert near_copies(pairs, rows % 100).tolist() == [*rows]  # Half of a class is not copies.


def shots(class_signal, scenes=60):
    """Five shots of each scene, which are alike but are not near-copies."""
    random, scene = np.random.default_rng(0), np.arange(5 * scenes) // 5
    of_class, of_scene, own = (random.normal(size=(n, 400)) for n in (3, scenes, 5 * scenes))
    return class_signal * of_class[scene % 3] + of_scene[scene] + 0.55 * own, scene % 3, scene


def test_clusters_are_those_of_average_linkage():
    x = comparable(np.random.default_rng(0).normal(size=(300, 12)))
    expected = hierarchy.fcluster(hierarchy.linkage(x, "average", "cosine"), 0.3, "distance")
    np.testing.assert_array_equal(together(clusters(x, nearest_pairs(x))), together(expected))


def test_bursts_are_found_with_the_accuracy_that_retraining_would_show():
    vectors, labels, scene = shots(0.1)
    units, bursts = find_look_alikes(vectors, labels, np.arange(300), may_have_bursts=True)
    np.testing.assert_array_equal(together(units), together(scene))
    ridge, one_hot = Ridge(0.3, fit_intercept=False), np.eye(3)[labels]
    held_out = cross_val_predict(
        ridge, comparable(vectors), one_hot, groups=scene, cv=LeaveOneGroupOut()
    )
    assert bursts.accuracy_on_new_scenes == pytest.approx(np.mean(held_out.argmax(1) == labels))
    assert (bursts.scenes, bursts.accuracy_beside_look_alikes) == (60, 1)


@pytest.mark.parametrize(("class_signal", "scenes"), [(0.4, 60), (0, 3)])
def test_clusters_that_flatter_nothing_or_are_whole_classes_are_no_bursts(class_signal, scenes):
    vectors, labels, _ = shots(class_signal, scenes)
    alone = np.arange(len(labels))
    units, bursts = find_look_alikes(vectors, labels, alone, may_have_bursts=True)
    assert (bursts, units.tolist()) == (None, alone.tolist())
