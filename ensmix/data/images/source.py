"""The user's own images: class folders, a CSV or an `.npz`."""

import collections
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from annotated_types import Interval

from ensmix.core.component import Derived
from ensmix.core.dataset import FITTING_SPLITS, Bursts, Split, StoredSplits
from ensmix.core.errors import InputError, nearest, some_of
from ensmix.data.images.edges import is_fixed_camera
from ensmix.data.images.fingerprints import Fingerprints
from ensmix.data.images.listing import Layout, Listing, Photo, in_natural_order
from ensmix.data.images.tree import scan
from ensmix.data.source import Examined, Source
from ensmix.data.splits import is_a_test
from ensmix.io.console import DataWarning
from ensmix.metrics.copies import units_of

if TYPE_CHECKING:
    from ensmix.data.images.reading import DecodedPhotos

Share = Annotated[float, Interval(ge=0, le=0.25)]
LookAlikeFinder = Callable[[Split, bool], tuple[np.ndarray, Bursts | None]]
"""Takes photos and whether they may be bursts. Returns their joined units, and any bursts."""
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
    finds_units: bool = True
    """Look for units in other columns, in folders and in the pictures, beside a column `unit`."""
    find_look_alikes: Derived[LookAlikeFinder | None] = None
    """Joins the units that only an encoder can tell to belong together."""
    is_cached: Derived[bool] = True
    """Whether the decoded images are kept in the data folder."""
    listing: Derived[Listing | None] = None
    """The images at `path`, if they have already been listed."""
    stored: Derived[StoredSplits | None] = None
    """The splits of these photos that a run has stored, if it has begun."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3

    @property
    def known_classes(self) -> Set[str]:
        is_begun = self.stored and self.stored.is_of_this_run
        return frozenset(self.stored.info.class_names if self.stored and is_begun else ())

    def with_stored_splits(self, stored: StoredSplits) -> Self:
        return dataclasses.replace(self, stored=stored)

    def read(self) -> tuple[Mapping[str, Split], Sequence[str]]:
        found = self.examine()
        return found.splits, found.class_names

    def examine(self) -> Examined:
        from ensmix.data.images import splitting  # SciPy and Arrow import slowly.

        found = self._decode()
        names = in_natural_order({photo.label for photo in found.photos})
        whole = found.as_split(names, joins_near_copies=self.finds_units)
        units, bursts = self._find_units(found, whole)
        split_of = self._assign_splits(found, units)
        notes = [*splitting.notes_on_leaks(found.photos, found.digests, units, split_of)]

        is_learned = np.isin(split_of, ("train", "validation"))
        if self.finds_units:  # Not by the encoder's units, which a resumed run could not repeat.
            plain = np.asarray(whole.units)
            is_seen = (split_of == "calibration") & np.isin(plain, plain[is_learned])
            split_of[is_seen] = ""
            notes += _notes_on_calibration(is_seen, split_of)
        whole = dataclasses.replace(whole, units=units)
        order = [name for name in FITTING_SPLITS if name in split_of]
        order += sorted({*split_of} - {*order, ""})
        splits = {name: whole.take(np.flatnonzero(split_of == name)) for name in order}
        unit_names = [photo.unit for photo in itertools.compress(found.photos, is_learned)]
        edges, marks = found.edges[is_learned], found.images.marks[is_learned]
        fingerprints = Fingerprints.of(edges, marks, units[is_learned], unit_names)
        notes = [*found.notes, *notes, *_notes_on_classes(splits, names)]
        return Examined(splits, names, notes, bursts, vars(fingerprints))

    def _decode(self) -> "DecodedPhotos":
        from ensmix.data.images import reading, splitting, units

        listing = self.listing or reading.list_examples(Path(self.path).expanduser(), self)
        if self.stored and self.stored.is_of_this_run:  # It keeps the test sets that it began with.
            own = {*FITTING_SPLITS, *self.stored.info.counts}
            listing = Listing([p for p in listing.photos if p.split in own], listing.notes)
        self._check_classes(listing.photos)
        if not (self.stored and self.stored.is_of_this_run and not self.finds_units):
            listing = _with_known_classes(listing, self.path)
        listing = listing if self.keeps_validation else _without_validation(listing)
        splitting.check_units(listing.photos)
        listing = units.with_units(listing, self, guesses=self.finds_units)
        levels = self.stored.info.levels if self.stored else None
        folder = self.folder if self.is_cached else None
        found = reading.read_photos(listing, self.shape, folder, levels=levels)
        self._check_classes(found.photos)
        return found

    def _find_units(self, found: "DecodedPhotos", whole: Split) -> tuple[np.ndarray, Bursts | None]:
        """A run that has begun keeps its units. Given test photos have no say in any bursts."""
        assert whole.units is not None
        joined, bursts = np.arange(len(whole)), None
        if self.stored and self.stored.is_of_this_run:
            known, bursts = self.stored.units_by_digest(), self.stored.info.bursts
            marks = (f"{mark:016x}" for mark in found.images.marks)
            joined = np.array([known.get(mark, -1 - row) for row, mark in enumerate(marks)])
        elif self.find_look_alikes and self.finds_units:
            rows = np.flatnonzero([not is_a_test(photo.split) for photo in found.photos])
            may_have_bursts = not (self.has_no_units or is_fixed_camera(found.edges[rows]))
            of_rows, bursts = self.find_look_alikes(whole.take(rows), may_have_bursts)
            joined[rows] = rows[of_rows]
        return units_of(len(whole), whole.units, joined), bursts

    def _assign_splits(self, found: "DecodedPhotos", units: np.ndarray) -> np.ndarray:
        from ensmix.data.images import splitting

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
        split_of = splitting.assign_splits(found.photos, units, wanted, self.seed, kept)
        if empty := [name for name in shares if name not in split_of]:
            raise InputError(
                f"{self.path} has too few images, or too few units, to hold any out for "
                f"{some_of(empty)}: of its {len(found.photos):,} images, "
                f"{len(set(units)):,} are independent. Give at least {_FEW} of each class."
                + "".join(f"\n{note}" for note in found.notes)
            )
        return split_of

    def _check_classes(self, photos: Sequence[Photo]) -> None:
        from ensmix.data.images.tables import hint_at_unread_labels

        trained = {photo.label for photo in photos if photo.split == "train"}
        if len(trained) < 2:
            which = f"only the class {trained.pop()!r}" if trained else "no images"
            path = Path(self.path).expanduser()
            hint = hint_at_unread_labels(scan(path)) if path.is_dir() else ""
            raise InputError(f"{path} has {which} to train on. Give two or more classes.{hint}")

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


def _with_known_classes(listing: Listing, origin: str) -> Listing:
    """Leaves out a split whose one label only stands in for hidden ones, as -1 often does."""
    labels = collections.defaultdict(set)
    for photo in listing.photos:
        labels[photo.split].add(photo.label)
    unknown = {split: sorted(of_split - labels["train"]) for split, of_split in labels.items()}
    hidden = [split for split in labels if len(labels[split]) == 1 and unknown[split]]
    for split in (split for split in labels if unknown[split] and split not in hidden):
        raise InputError(
            f"The {split} split of {origin} has classes that training lacks: "
            f"{some_of(unknown[split])}. Name them as in training, such as "
            f"{nearest(unknown[split][0], labels['train'])!r}, add some to it, or leave them out."
        )
    notes = [
        f"Every {split} image has the label {unknown[split][0]}, which no training image has. So "
        "they are taken to be unlabelled, and are left out."
        for split in hidden
    ]
    return Listing([p for p in listing.photos if p.split not in hidden], [*listing.notes, *notes])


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


def _notes_on_calibration(is_seen: np.ndarray, split_of: np.ndarray) -> Iterator[str]:
    if is_seen.any() and "calibration" not in split_of:
        raise InputError(
            "Every calibration image is a copy of a training image, or of the same unit, so no "
            "promise would hold for new ones. Give others, or remove that split."
        )
    if is_seen.any():
        yield f"{is_seen.sum():,} calibration images are left out, as seen in training."


def _notes_on_classes(splits: dict[str, Split], names: Sequence[str]) -> Iterator[str]:
    train, test = (np.bincount(splits[s].labels, minlength=len(names)) for s in ("train", "test"))
    few = [f"{name} ({count})" for name, count in zip(names, train, strict=True) if count < _FEW]
    untested = [name for name, count in zip(names, test, strict=True) if not count]
    faults = {
        f"fewer than {_FEW} training images, which is too few to learn well": few,
        "no test image, so nothing is known of how they fare": untested,
    }
    for fault, classes in faults.items():
        if classes:
            have = "has" if len(classes) == 1 else "have"
            yield DataWarning.of(f"{len(classes):,} of the classes {have} {fault}", classes)
