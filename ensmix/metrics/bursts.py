"""Finds whether photos were shot in bursts, so that a held-out one has look-alikes in training.

Any large set of photos has clusters. They are bursts only if a model is clearly less accurate once
it has seen nothing of a photo's cluster. Ridge regression tells that exactly, without retraining.
"""

import numpy as np

from ensmix.core.dataset import Bursts
from ensmix.metrics.copies import linked, near_copies, rows_by_unit, units_of
from ensmix.metrics.neighbours import Pairs, comparable, nearest_pairs, similar_parts

_ALIKE = 0.7  # The least mean cosine between two parts of a cluster.
_MOST_CLUSTERED_AT_ONCE = 4096
_LEAST_FALL = 0.025
_WHOLE_CLASS, _LARGE_CLUSTER = 0.8, 0.2
_MOST_JUDGED = 2000
_RIDGE = 0.3


def find_look_alikes(
    vectors: np.ndarray, labels: np.ndarray, units: np.ndarray, *, may_have_bursts: bool
) -> tuple[np.ndarray, Bursts | None]:
    """Returns the `units`, joined by the near-copies among these vectors and by any bursts."""
    pairs = nearest_pairs(x := comparable(vectors))
    copies = units_of(len(x), units, near_copies(pairs, labels))
    if not may_have_bursts:
        return copies, None
    alike = clusters(x, pairs)
    scenes = units_of(len(x), copies, alike)
    judged = _scenes_to_judge(scenes, labels)
    if not judged or len(np.unique(scenes)) == len(np.unique(units)):
        return copies, None

    beside, without = _right_answers(x, labels, units, judged).T
    count, falls = sum(map(len, judged)), beside - without
    if falls.sum() <= max(_LEAST_FALL * count, 2 * np.linalg.norm(falls)):  # Or it may be chance.
        return copies, None
    # A look-alike of another class stays in training, since it is what a new photo is mistaken for.
    scenes = units_of(len(x), copies, alike * (labels.max() + 1) + labels)
    accuracies = (float(right.sum() / count) for right in (beside, without))
    return scenes, Bursts(len(x), len(np.unique(scenes)), *accuracies)


def clusters(x: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Clusters unit vectors by average linkage. Only rows that close pairs link can be merged."""
    from scipy.cluster import hierarchy  # SciPy is slow to import.

    first = np.arange(len(x))
    for near in rows_by_unit(linked(len(x), *pairs.at_least(_ALIKE)[:2])):
        for rows in similar_parts(x, near, _MOST_CLUSTERED_AT_ONCE) if len(near) > 1 else ():
            distances = 1 - (x[rows] @ x[rows].T)[np.triu_indices(len(rows), 1)].clip(max=1)
            tree = hierarchy.linkage(distances, "average")
            first[rows] = rows[
                units_of(len(rows), hierarchy.fcluster(tree, 1 - _ALIKE, "distance"))
            ]
    return first


def _scenes_to_judge(scenes: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Samples the scenes, less any that is simply how a class looks, and so will come again."""
    of_class, every = np.bincount(labels), rows_by_unit(scenes)
    chosen, count = [], 0
    for number in np.random.RandomState(0).permutation(len(every)):
        classes, sizes = np.unique(labels[rows := every[number]], return_counts=True)
        is_small = len(rows) <= min(_LARGE_CLUSTER * len(labels), _MOST_JUDGED)
        if is_small and (sizes <= _WHOLE_CLASS * of_class[classes]).all():
            chosen.append(rows)
            if (count := count + len(rows)) >= _MOST_JUDGED:
                break
    return chosen


def _right_answers(
    x: np.ndarray, labels: np.ndarray, units: np.ndarray, scenes: list[np.ndarray]
) -> np.ndarray:
    """Counts each scene's right answers, with each unit held out and with all of it held out."""
    from scipy import linalg

    factor = linalg.cholesky(x.T @ x + _RIDGE * np.eye(x.shape[1], dtype=x.dtype), lower=True)
    sums = np.array([x[labels == c].sum(axis=0) for c in range(labels.max() + 1)])
    rows = np.concatenate(scenes)
    whitened, weights = (linalg.solve_triangular(factor, a.T, lower=True) for a in (x[rows], sums))
    targets = labels[rows, None] == np.arange(len(sums))[None]
    residuals = targets - whitened.T @ weights

    def right_without(held: np.ndarray) -> int:
        leverage = whitened[:, held].T @ whitened[:, held]
        errors = np.linalg.solve(np.eye(len(held)) - leverage, residuals[held])
        return int(((targets[held] - errors).argmax(axis=1) == labels[rows[held]]).sum())

    counts = []
    for held in np.split(np.arange(len(rows)), np.cumsum([*map(len, scenes)])[:-1]):
        by_unit = sum(right_without(held[part]) for part in rows_by_unit(units[rows[held]]))
        counts.append((by_unit, right_without(held)))
    return np.array(counts)
