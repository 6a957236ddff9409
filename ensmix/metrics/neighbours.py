"""The one search for similar vectors. Its time grows nearly in proportion to their number.

A small set is searched exactly. A large one is halved at random, again and again, and compared only
within the parts (Dasgupta and Freund 2008). Several such trees miss few close pairs.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_NEIGHBOURS = 8
_TREES, _LEAF = 8, 512
_DIRECTIONS = 64


class Pairs(NamedTuple):
    """Pairs of rows, each with the later row first, and their cosines."""

    later: np.ndarray
    earlier: np.ndarray
    cosines: np.ndarray

    def at_least(self, cosine: float) -> "Pairs":
        return Pairs(*(column[self.cosines >= cosine] for column in self))


def nearest_pairs(x: np.ndarray) -> Pairs:
    """Pairs each of the unit vectors `x` with the few that are most like it."""
    count = len(x)
    rows, cosines = np.zeros((count, _NEIGHBOURS), int), np.full((count, _NEIGHBOURS), -2, "f4")
    everything, is_small = np.arange(count), count <= _TREES * _LEAF
    trees = (similar_parts(x, everything, _LEAF, seed) for seed in range(_TREES))
    for leaf in [everything] if is_small else (leaf for tree in trees for leaf in tree):
        new = (chosen := x[leaf]) @ chosen.T
        np.fill_diagonal(new, -2)
        known = leaf.searchsorted(rows[leaf]).clip(max=len(leaf) - 1)
        row, rank = np.nonzero((leaf[known] == rows[leaf]) & (cosines[leaf] > -2))
        new[row, known[row, rank]] = -2  # An earlier tree found these.
        both = np.hstack([cosines[leaf], new])
        best = np.argpartition(both, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:]
        kept = np.take_along_axis(rows[leaf], best % _NEIGHBOURS, axis=1)
        rows[leaf] = np.where(best < _NEIGHBOURS, kept, leaf[(best - _NEIGHBOURS).clip(0)])
        cosines[leaf] = np.take_along_axis(both, best, axis=1)
    own, other = np.nonzero(cosines > -2)[0], rows[cosines > -2]
    return Pairs(np.maximum(own, other), np.minimum(own, other), cosines[cosines > -2])


def similar_parts(
    x: np.ndarray, rows: np.ndarray, most: int, seed: int = 0
) -> Iterator[np.ndarray]:
    """Divides `rows` into sorted parts of at most `most`, and seldom separates similar vectors."""
    if len(rows) <= most:
        yield rows
        return
    # Differences between examples point along what varies, as random directions do not.
    random = np.random.RandomState(seed)
    first, second = x[random.choice(rows, (2, _DIRECTIONS))]
    pieces = np.array_split(rows, 1 + len(rows) // _LEAF)
    heights = np.concatenate([x[piece] @ (first - second).T for piece in pieces])
    parts = [np.arange(len(rows))]
    while parts:
        if len(part := parts.pop()) <= most:
            yield np.sort(rows[part])
        else:
            order = np.argsort(heights[part, random.randint(_DIRECTIONS)], kind="stable")
            parts += np.array_split(part[order], 2)


def normalise_rows(x: Any) -> Any:
    """Scales each row to unit length. It takes NumPy's arrays or JAX's."""
    return x / ((x**2).sum(axis=1, keepdims=True) + 1e-12) ** 0.5


def comparable(vectors: np.ndarray) -> np.ndarray:
    """Standardises each entry and scales each row, so that a dot product is the cosine."""
    x = vectors - vectors.mean(axis=0)
    x /= np.sqrt(np.einsum("nd,nd->d", x, x) / len(x)).clip(1e-6)
    x /= np.sqrt(np.einsum("nd,nd->n", x, x))[:, None].clip(1e-6)
    return x
