"""Finds the examples that are not independent of one another."""

from typing import Any

import numpy as np

NEAR_COPY = 0.85
"""The least cosine at which two standardised vectors are taken to be of one picture."""
_MOST_COPIES = 20
_PRODUCTS_AT_ONCE = 2**24


def nearest_earlier(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each row, the most similar of the rows before it, and their cosine."""
    x, count = normalise_rows(vectors), len(vectors)
    other, cosine, size = np.zeros(count, int), np.zeros(count), max(1, _PRODUCTS_AT_ONCE // count)
    for start in range(0, count, size):
        cosines = np.tril(x[start : start + size] @ x[: start + size].T, start - 1)
        rows = slice(start, start + size)
        other[rows], cosine[rows] = cosines.argmax(axis=1), cosines.max(axis=1)
    return other, cosine


def near_copies(other: np.ndarray, cosine: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the first row that shows each row's picture, perhaps resized or saved again.

    `other` and `cosine` are from `nearest_earlier`. A large group, or half of a class, is not
    copies but a class whose pictures all look alike.
    """
    own = np.arange(len(labels))
    first = np.where(cosine >= NEAR_COPY, other, own)
    while (first[first] != first).any():
        first = first[first]
    sizes = np.bincount(first)[first]
    are_copies = (sizes <= _MOST_COPIES) & (2 * sizes < np.bincount(labels)[labels[first]])
    return np.where(are_copies, first, own)


def normalise_rows(x: Any) -> Any:
    """Scales each row to unit length. It takes NumPy's arrays or JAX's."""
    return x / ((x**2).sum(axis=1, keepdims=True) + 1e-12) ** 0.5


def units_of(count: int, *keys: np.ndarray | None) -> np.ndarray:
    """Gives the same number to examples that any of their keys link, however indirectly."""
    numbered = [np.unique(key, return_inverse=True)[1] for key in keys if key is not None]
    units, before = np.arange(count), None
    while before is None or (units != before).any():
        before = units
        for key in numbered:
            np.minimum.at(least := np.full(count, count), key, units)
            units = least[key]
    return units
