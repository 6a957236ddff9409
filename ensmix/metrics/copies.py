"""Finds the examples that are not independent of one another.

Each function numbers the examples by unit: an example gets the first row that it is linked to.
"""

import numpy as np

from ensmix.metrics.neighbours import Pairs

NEAR_COPY, SAME_PICTURE = 0.85, 0.99
"""The least cosines at which two of an encoder's vectors are of one object, and of one picture."""
_MOST_COPIES = 20


def near_copies(
    pairs: Pairs, labels: np.ndarray, cosines: tuple[float, ...] = (NEAR_COPY, SAME_PICTURE)
) -> np.ndarray:
    """Links the rows whose pairs reach any of the `cosines`.

    A large set, or half of a class, is not copies but a class whose pictures all look alike.
    """
    own, found = np.arange(len(labels)), []
    for least in cosines:
        first = linked(len(labels), *pairs.at_least(least)[:2])
        sizes = np.bincount(first)[first]
        are_copies = (sizes <= _MOST_COPIES) & (2 * sizes < np.bincount(labels)[labels[first]])
        found.append(np.where(are_copies, first, own))
    return units_of(len(labels), *found)


def units_of(count: int, *keys: np.ndarray | None) -> np.ndarray:
    """Links the rows that have the same value in any of the `keys`, however indirectly."""
    found = (np.unique(k, return_index=True, return_inverse=True) for k in keys if k is not None)
    firsts = [np.arange(count), *(first[number] for _, first, number in found)]
    return linked(count, np.tile(firsts[0], len(firsts)), np.concatenate(firsts))


def linked(count: int, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Links each of `rows` with the one of `others` at the same position."""
    from scipy.sparse import coo_array, csgraph  # SciPy is slow to import.

    graph = coo_array((np.ones(len(rows)), (rows, others)), shape=(count, count))
    component = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def rows_by_unit(units: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(units, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
