"""Draws the splits that were not given, and finds pictures that are in two of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ensmix.core.dataset import ImageRow, role_of
from ensmix.core.errors import InputError
from ensmix.data.images.listing import Photo
from ensmix.data.splits import is_a_test
from ensmix.io.console import DataWarning
from ensmix.metrics.copies import rows_by_unit, units_of

_TURNS = 100


def assign_splits(
    photos: Sequence[Photo],
    units: np.ndarray,
    shares: Mapping[str, float],
    seed: int,
    kept: Sequence[str] = (),
) -> np.ndarray:
    """Returns each photo's split. Classes keep their proportions; units stay together.

    `shares` begins with the share of "train". `kept` has each photo's earlier split, or an empty
    name if the photo is new.
    """
    splits = np.array([photo.split for photo in photos], object)
    pool = np.flatnonzero(splits == "train")
    names, wanted = [*shares], np.array([*shares.values()])
    rows = pool.tolist()
    labels = np.unique([photos[row].label for row in rows], return_inverse=True)[1]
    bundles = rows_by_unit(units_of(len(pool), units[pool]))

    # RandomState's stream is frozen, so the splits are the same under every version of NumPy.
    order = np.random.RandomState(seed).permutation(len(bundles))
    held = np.zeros((labels.max() + 1, len(names)))
    # Each class is dealt from where the last ended, or no small one would reach a small split.
    counts = np.bincount(labels)
    owed = _rotation(wanted)[(counts.cumsum() - counts) % _TURNS]
    before = np.array([names.index(s) if s in names else -1 for s in kept or [""] * len(photos)])
    before = before[pool]
    for bundle in bundles:
        if len({*before[bundle].tolist()} - {-1}) > 1:  # A unit that was divided is dealt anew.
            before[bundle] = -1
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
    for split in sorted(stored, key=lambda split: (not is_a_test(split), split == "test")):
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
        if role_of((other := first.setdefault(photo.unit, photo)).split) != role_of(photo.split):
            raise InputError(
                f"The unit {photo.unit!r} has {other.name} in the {other.split} split and "
                f"{photo.name} in the {photo.split} split. Move one, or remove the column split."
            )


def notes_on_leaks(
    photos: Sequence[Photo], digests: Sequence[str], units: np.ndarray, splits: np.ndarray
) -> Iterator[str]:
    """Warns of copies and units that the user put in two splits, and of copies in two classes."""
    first: dict[object, int] = {}
    same, alike, relabelled = [], [], []
    splits = np.array([*map(role_of, splits)])
    for row in np.lexsort((splits != "train", splits == "test")).tolist():
        original, mate = first.setdefault(digests[row], row), first.setdefault(units[row], row)
        if splits[original] != splits[row]:
            same.append(f"{photos[row].name} = {photos[original].name}")
        elif splits[mate] != splits[row]:
            alike.append(f"{photos[row].name} ~ {photos[mate].name}")
        if photos[original].label != photos[row].label:
            relabelled.append(f"{photos[row].name} = {photos[original].name}")
    flatters = "in another split, which flatters the figures"
    for pairs, fault, advice in (
        (same, f"a copy {flatters}", "Remove the copies."),
        (alike, f"a near-copy, or an image of the same unit, {flatters}", "Keep those together."),
        (relabelled, "a copy in another class", "Keep each picture in one class."),
    ):
        if pairs:
            have = "image has" if len(pairs) == 1 else "images have"
            yield DataWarning.of(f"{len(pairs):,} {have} {fault}", pairs, advice)
