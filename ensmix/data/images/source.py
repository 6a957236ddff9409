"""The user's own images: class folders, a CSV or an `.npz`."""

import collections
import dataclasses
import functools
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from annotated_types import Interval

from ensmix.core.component import Derived
from ensmix.core.dataset import Split, StoredSplits
from ensmix.core.errors import InputError, some_of
from ensmix.data.images.listing import Layout, Listing, Photo, in_natural_order
from ensmix.data.source import Source
from ensmix.metrics.copies import units_of

if TYPE_CHECKING:
    from ensmix.data.images.reading import DecodedPhotos

Share = Annotated[float, Interval(ge=0, le=0.25)]
_MOST_IN_A_DRAWN_SPLIT = 10_000
_FEW = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class Photos(Layout, Source):
    """Each picture is stretched, whole, to a square. Splits that are not given are drawn."""

    short_name = "photos"
    gives_photos = True

    path: str
    """A folder of class folders, a CSV or an `.npz`."""
    size: Annotated[int, Interval(ge=8, le=1024)] = 128
    """The side of that square."""
    validation_share: Share = 0.06
    """The share of the training images that is held out for CAMixup's gate."""
    calibration_share: Share = 0.12
    """The share for what the `calibrated` predictor fits after training."""
    test_share: Annotated[float, Interval(gt=0, le=0.25)] = 0.15
    """The share that is held out for the report."""
    keeps_validation: bool = True
    """If not, given validation images are the test split or, beside one, are trained on."""
    listing: Derived[Listing | None] = None
    """The images at `path`, if they have already been listed."""
    stored: Derived[StoredSplits | None] = None
    """The splits of these photos that a run has stored, if it has begun."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3

    def with_stored_splits(self, stored: StoredSplits) -> Self:
        return dataclasses.replace(self, stored=stored)

    def read(self) -> tuple[dict[str, Split], list[str]]:
        return self.examine()[:2]

    def examine(self) -> tuple[dict[str, Split], list[str], list[str]]:
        from ensmix.data.images import reading, splitting  # SciPy and Arrow import slowly.

        listing = self.listing or reading.list_examples(Path(self.path).expanduser(), self)
        listing = listing if self.keeps_validation else _without_validation(listing)
        self._check_classes(listing.photos)
        splitting.check_units(listing.photos)
        levels = self.stored.info.levels if self.stored else None
        found = reading.read_photos(listing, self.shape, self.folder, levels=levels)
        self._check_classes(found.photos)

        shares = self.missing_shares(found.photos)
        stored = self.stored.rows if self.stored else {}
        if shares.keys() - stored.keys():  # A new split needs some of the old training images.
            stored = {"test": stored.get("test", [])}
        marks = zip(found.photos, found.images.marks, strict=True)
        kept = splitting.stored_split_names(
            ((photo.name, f"{mark:016x}") for photo, mark in marks), stored
        )
        # In this order of addition, since the last bit breaks ties and `sum` changed in 3.12.
        wanted = {"train": 1 - functools.reduce(operator.add, shares.values(), 0.0), **shares}
        split_of = splitting.assign_splits(found.photos, found.digests, wanted, self.seed, kept)
        if empty := [name for name in shares if name not in split_of]:
            raise InputError(
                f"{self.path} has too few images, or too few units, to hold any out for "
                f"{some_of(empty)}: of its {len(found.photos):,} images, "
                f"{len(set(found.digests)):,} are distinct. Give at least {_FEW} of each class."
                + "".join(f"\n{note}" for note in found.notes)
            )
        names = in_natural_order({photo.label for photo in found.photos})
        whole = as_split(found, names)
        order = [n for n in ("train", "validation", "calibration", "test") if n in split_of]
        splits = {name: whole.take(np.flatnonzero(split_of == name)) for name in order}
        copies = splitting.notes_on_copies(found.photos, found.digests)
        copies += splitting.notes_on_near_copies(whole.take(split_of != "test"), splits["test"])
        return splits, names, [*found.notes, *copies, *_notes_on_classes(splits, names)]

    def _check_classes(self, photos: Sequence[Photo]) -> None:
        trained = {photo.label for photo in photos if photo.split == "train"}
        if len(trained) < 2:
            which = f"only the class {trained.pop()!r}" if trained else "no images"
            raise InputError(f"{self.path} has {which} to train on. Give two or more classes.")

    def missing_shares(self, photos: Sequence[Photo]) -> dict[str, float]:
        """Returns the share of the training photos to draw for each split that is not given."""
        given = collections.Counter(photo.split for photo in photos)
        shares = {
            "test": self.test_share,
            "calibration": self.calibration_share,
            "validation": self.validation_share,
        }
        most = _MOST_IN_A_DRAWN_SPLIT / given["train"]
        return {
            name: min(share, most) for name, share in shares.items() if share and name not in given
        }


def _without_validation(listing: Listing) -> Listing:
    given = collections.Counter(photo.split for photo in listing.photos)
    if not given["validation"]:
        return listing
    split, use = ("train", "trained on") if given["test"] else ("test", "the test split")
    photos = [
        dataclasses.replace(photo, split=split) if photo.split == "validation" else photo
        for photo in listing.photos
    ]
    note = f"This recipe needs no validation, so those {given['validation']:,} images are {use}."
    return Listing(photos, [*listing.notes, note])


def as_split(found: "DecodedPhotos", class_names: Sequence[str]) -> Split:
    number = {name: position for position, name in enumerate(class_names)}
    labels = np.array([number[photo.label] for photo in found.photos], np.int32)
    groups = None if found.photos[0].group is None else np.array([p.group for p in found.photos])
    units = [f"unit {p.unit}" if p.unit else f"row {n}" for n, p in enumerate(found.photos)]
    # The copies of a picture are one unit too.
    return Split(
        found.images,
        labels,
        groups,
        units_of(len(labels), np.array(units), np.array(found.digests)),
    )


def _notes_on_classes(splits: dict[str, Split], names: Sequence[str]) -> list[str]:
    train, test = (np.bincount(splits[s].labels, minlength=len(names)) for s in ("train", "test"))
    few = [f"{name} ({count})" for name, count in zip(names, train, strict=True) if count < _FEW]
    untested = [name for name, count in zip(names, test, strict=True) if not count]
    faults = {
        "These classes have too few training images to be learned well": few,
        "These classes have no test image, so nothing is known of how they fare": untested,
    }
    return [f"{fault}: {some_of(classes)}." for fault, classes in faults.items() if classes]
