"""Draws the splits that were not given, from the training images."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ensmix.core.dataset import Row
from ensmix.core.errors import InputError
from ensmix.data.photos.listing import Photo

_TURNS = 100


def divided(
    photos: Sequence[Photo],
    digests: Sequence[str],
    shares: Mapping[str, float],
    seed: int,
    *,
    exact_sum: bool = False,
    kept: Sequence[str] = (),
) -> np.ndarray:
    """Each photo's split. Classes keep their proportions; units and copies stay together.

    `kept` has each photo's earlier split, or an empty name if it is new.
    The last bit of the shares' sum breaks ties, and Python's own `sum` became exact in 3.12.
    """
    splits = np.array([photo.split for photo in photos], object)
    pool = np.flatnonzero(splits == "train")
    names = ["train", *shares]
    values = [*shares.values()]
    held_out = math.fsum(values) if exact_sum else functools.reduce(operator.add, values, 0.0)
    wanted = np.array([1 - held_out, *values])
    rows = pool.tolist()
    labels = np.unique([photos[row].label for row in rows], return_inverse=True)[1]
    bundles = _bundles([photos[row].unit for row in rows], [digests[row] for row in rows])

    # RandomState's stream is frozen, so the splits are the same under every version of NumPy.
    order = np.random.RandomState(seed).permutation(len(bundles))
    held = np.zeros((labels.max() + 1, len(names)))
    # Each class is dealt from where the last ended, or no small one would reach a small split.
    counts = np.bincount(labels)
    owed = _rotation(wanted)[(counts.cumsum() - counts) % _TURNS]
    before = np.array([names.index(s) if s in names else -1 for s in kept or [""] * len(photos)])
    before = before[pool]
    for bundle in sorted((bundles[n] for n in order), key=lambda b: (before[b].max() < 0, -len(b))):
        classes = labels[bundle]
        # It goes where its classes are furthest behind. A class's first goes to training.
        due = wanted * (held[classes].sum(axis=1, keepdims=True) + len(bundle)) + owed[classes]
        untrained = not held[classes, 0].all()
        chosen = 0 if untrained else (due - held[classes]).sum(axis=0).argmax()
        chosen = min(before[bundle][before[bundle] >= 0], default=chosen)
        np.add.at(held[:, chosen], classes, 1)
        splits[pool[bundle]] = names[chosen]
    return splits


def as_stored(rows: Iterable[tuple[str, str]], stored: Mapping[str, Sequence[Row]]) -> list[str]:
    """For each name and digest, the split in which a run had that image, or an empty name.

    A file may have been moved, or edited. An array's name is only its position, and says nothing.
    """
    places: dict[object, str] = {}
    for split in sorted(stored, key=lambda split: split != "test"):  # One in two splits was seen.
        for file, _, digest in stored[split]:
            places |= {(file, digest): split, digest: split}
            places |= {} if file.endswith("]") else {(file,): split}
    return [
        places.get((file, digest)) or places.get(digest) or places.get((file,), "")
        for file, digest in rows
    ]


def _rotation(wanted: np.ndarray) -> np.ndarray:
    """What each split is owed, after each of some turns of dealing to the one owed most."""
    owed = np.zeros((_TURNS, len(wanted)))
    for turn in range(1, _TURNS):
        owed[turn] = owed[turn - 1] + wanted
        owed[turn, owed[turn].argmax()] -= 1
    return owed


def check_units(photos: Sequence[Photo]) -> None:
    first: dict[str, Photo] = {}
    for photo in (photo for photo in photos if photo.unit):
        if (other := first.setdefault(photo.unit, photo)).split != photo.split:
            raise InputError(
                f"The unit {photo.unit!r} has {other.name} in the {other.split} split and "
                f"{photo.name} in the {photo.split} split. Move one, or remove the column split."
            )


def _bundles(units: Sequence[str], digests: Sequence[str]) -> list[np.ndarray]:
    """The rows that a unit or a picture links, however indirectly."""
    from scipy.sparse import coo_array, csgraph  # SciPy is slow to import.

    first: dict[tuple[str, str], int] = {}
    links = [
        (row, first.setdefault((kind, key), row) if key else row)
        for kind, keys in (("unit", units), ("picture", digests))
        for row, key in enumerate(keys)
    ]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(units),) * 2)
    bundle_of = csgraph.connected_components(graph, directed=False)[1]
    order = np.argsort(bundle_of, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(bundle_of[order])) + 1)
