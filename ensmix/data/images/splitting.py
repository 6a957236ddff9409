"""Draws the splits that were not given, and finds pictures that are in two of them."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from PIL import Image

from ensmix.core.dataset import ImageRow, LazyImages, Split
from ensmix.core.errors import InputError, some_of
from ensmix.data.images.listing import Photo

_TURNS = 100
_SIDE = 12
_ALIKE = 0.98
_MOST_TESTED, _MOST_TRAINED = 1000, 20_000


def assign_splits(
    photos: Sequence[Photo],
    digests: Sequence[str],
    shares: Mapping[str, float],
    seed: int,
    kept: Sequence[str] = (),
) -> np.ndarray:
    """Returns each photo's split. Classes keep their proportions; units and copies stay together.

    `shares` begins with the share of "train". `kept` has each photo's earlier split, or an empty
    name if the photo is new.
    """
    splits = np.array([photo.split for photo in photos], object)
    pool = np.flatnonzero(splits == "train")
    names, wanted = [*shares], np.array([*shares.values()])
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
        # A bundle goes where its classes are furthest behind. A class's first goes to training.
        due = wanted * (held[classes].sum(axis=1, keepdims=True) + len(bundle)) + owed[classes]
        untrained = not held[classes, 0].all()
        chosen = 0 if untrained else (due - held[classes]).sum(axis=0).argmax()
        chosen = min(before[bundle][before[bundle] >= 0], default=chosen)
        np.add.at(held[:, chosen], classes, 1)
        splits[pool[bundle]] = names[chosen]
    return splits


def stored_split_names(
    rows: Iterable[tuple[str, str]], stored: Mapping[str, Sequence[ImageRow]]
) -> list[str]:
    """Returns, for each name and digest, the split in which a run had that image, or "".

    A file may have been moved, or edited. An array's name is only its position, and says nothing.
    """
    places: dict[object, str] = {}
    # The test split goes first, so that an image that was also in another split counts as seen.
    for split in sorted(stored, key=lambda split: split != "test"):
        for file, _, digest in stored[split]:
            places |= {(file, digest): split, digest: split}
            places |= {} if file.endswith("]") else {(file,): split}
    return [
        places.get((file, digest)) or places.get(digest) or places.get((file,), "")
        for file, digest in rows
    ]


def _rotation(wanted: np.ndarray) -> np.ndarray:
    """Returns what each split is owed after each turn of dealing to the split owed most."""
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
    """Returns the groups of rows that a unit or a picture links, however indirectly."""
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


def notes_on_copies(photos: Sequence[Photo], digests: Sequence[str]) -> list[str]:
    copies = collections.defaultdict(list)
    for photo, digest in zip(photos, digests, strict=True):
        copies[digest].append(photo)
    notes = []
    for field, fault in (
        ("split", "in two splits, which flatters the figures"),
        ("label", "in two classes"),
    ):
        pairs = [
            f"{first.name} = {other.name}"
            for first, *others in copies.values()
            for other in others
            if getattr(other, field) != getattr(first, field)
        ]
        if pairs:
            notes.append(f"The same picture is {fault}: {some_of(pairs)}.")
    return notes


def notes_on_near_copies(others: Split, test: Split) -> list[str]:
    """Reports test images with a training image's edges, even if mirrored, turned or brightened."""
    seen, new = _sample(others, _MOST_TRAINED), _sample(test, _MOST_TESTED)
    known, small = _edges(_thumbnails(seen)), _thumbnails(new)
    best, original = np.zeros(len(new)), np.zeros(len(new), int)
    for turned in (np.rot90(side, n, (1, 2)) for side in (small, small[:, ::-1]) for n in range(4)):
        cosines = _edges(turned) @ known.T
        original = np.where(cosines.max(axis=1) > best, cosines.argmax(axis=1), original)
        best = np.maximum(best, cosines.max(axis=1))
    rows = np.flatnonzero(best >= _ALIKE).tolist()
    pairs = [f"{new.name(n)} ~ {seen.name(original[n])}" for n in rows]
    if not pairs:
        return []
    return [
        f"Warning: {len(pairs):,} of {len(new):,} test images look like training images, perhaps "
        f"mirrored, turned or brightened, which flatters the figures: {some_of(pairs, 3)}. Remove "
        "the copies, or give them one unit in a table."
    ]


def _sample(split: Split, most: int) -> LazyImages:
    assert isinstance(split.inputs, LazyImages)
    return split.inputs.subset(np.arange(0, len(split), -(-len(split) // most)))


def _thumbnails(images: LazyImages) -> np.ndarray:
    greys = (Image.fromarray(images.read(key)).convert("F") for key in images.keys.tolist())
    return np.array([grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR) for grey in greys])


def _edges(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the edges as unit vectors, which brightness and contrast do not change."""
    steps = np.hstack([np.diff(thumbnails, axis=a).reshape(len(thumbnails), -1) for a in (1, 2)])
    return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1)
