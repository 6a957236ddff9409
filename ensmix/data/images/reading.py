"""Reads a folder, a CSV or an `.npz` into images of one size."""

import dataclasses
import functools
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ensmix.core.dataset import LazyImages, Levels, Split
from ensmix.core.errors import EncodingError, InputError, some_of
from ensmix.data.arrays import Arrays, origin_of
from ensmix.data.images import parquet
from ensmix.data.images.decoded import Decoded, decode_once
from ensmix.data.images.edges import copies_among, edges_of
from ensmix.data.images.folders import check_class_folders, class_folders, list_folders
from ensmix.data.images.in_memory import list_arrays
from ensmix.data.images.listing import MOST_CLASSES, Layout, Listing, Photo, name_of
from ensmix.data.images.names import may_be_unlabelled, mention_several_splits
from ensmix.data.images.tables import (
    files_near_the_top,
    hint_at_unread_labels,
    list_table,
    list_tables,
    tables_in,
)
from ensmix.data.images.tree import IMAGE_SUFFIXES, Folder, scan
from ensmix.data.splits import is_a_test
from ensmix.io.cache import Cache
from ensmix.io.console import DataWarning
from ensmix.io.deep_pictures import levels_for
from ensmix.metrics.copies import units_of

_HIDDEN = "-1"
_MOST_SKIPPED_NAMED = 200
_USUAL_SHARE_OF_FAULTS = 0.05
_SCALE = "In all of them, {:g} is black and {:g} is white."


@dataclasses.dataclass(frozen=True)
class DecodedPhotos:
    """The photos that could be decoded."""

    photos: Sequence[Photo]
    images: LazyImages
    digests: Sequence[str]
    notes: Sequence[str]

    @functools.cached_property
    def edges(self) -> np.ndarray:
        return edges_of(self.images)

    def take(self, rows: np.ndarray) -> "DecodedPhotos":
        photos, digests = [self.photos[n] for n in rows], [self.digests[n] for n in rows]
        return DecodedPhotos(photos, self.images.subset(rows), digests, self.notes)

    def as_split(self, class_names: Sequence[str], *, joins_near_copies: bool = True) -> Split:
        """Numbers the labels and the units. The copies of a picture are one unit too."""
        photos, number = self.photos, {name: n for n, name in enumerate(class_names)}
        labels = np.array([number[photo.label] for photo in photos], np.int32)
        groups = None if photos[0].group is None else np.array([p.group for p in photos])
        named = [f"unit {p.unit}" if p.unit else f"row {n}" for n, p in enumerate(photos)]
        copies = copies_among(self.edges, labels) if joins_near_copies else None
        units = units_of(len(labels), np.array(named), np.array(self.digests), copies)
        return Split(self.images, labels, groups, units)


def list_examples(given: Path | Arrays | Listing, layout: Layout | None = None) -> Listing:
    """Finds the labelled images in class folders, a CSV, an `.npz` or arrays. It decodes none."""
    origin = "The data" if isinstance(given, Listing) else origin_of(given)
    layout = layout or Layout()
    if isinstance(given, Listing):
        listing = given
    elif isinstance(given, Path) and _is_folder(given):
        listing = _list_folder(scan(given), layout)
    elif isinstance(given, Path) and given.name.lower().endswith(IMAGE_SUFFIXES):
        raise InputError(f"{given} is one image. Give a folder of class folders, or a CSV.")
    elif isinstance(given, Path) and given.suffix.lower() == parquet.SUFFIX:
        listing = parquet.list_parquet([given], layout, given.parent)
    elif isinstance(given, Path) and given.suffix.lower() != ".npz":
        listing = list_table(given, layout, given.parent, given.parent)
    elif layout.is_of_a_table:
        raise InputError(f"{origin} is not a table. Leave out the options that are for one.")
    else:
        listing = list_arrays(given, layout.encoding)
    listing = _with_a_lone_test_set_as_the_test(listing)
    listing = listing if _HIDDEN in layout.known_classes else _without_hidden_labels(listing)
    labels = {photo.label for photo in listing.photos}
    if not 0 < len(labels) <= MOST_CLASSES:
        raise InputError(
            f"{origin} has {len(labels):,} classes, and there may be from 2 to {MOST_CLASSES:,}. "
            "Check that its labels are the classes."
        )
    _check_spellings(labels, origin)
    labels = {photo.label for photo in listing.photos if photo.split == "train"} or labels
    is_signed = labels == {_HIDDEN, "1"}
    if odd := sorted(c for c in labels if may_be_unlabelled(c) or (c == _HIDDEN and not is_signed)):
        summary = f"The names of {len(odd):,} of the classes suggest that they are something else"
        note = DataWarning.of(summary, odd, "If those images are unlabelled, leave them out.")
        return dataclasses.replace(listing, notes=[*dict.fromkeys([*listing.notes, note])])
    return listing


def _with_a_lone_test_set_as_the_test(listing: Listing) -> Listing:
    """The split called test may have turned out to have no labels."""
    tests = {*filter(is_a_test, {photo.split for photo in listing.photos})}
    if len(tests) != 1 or "test" in tests:
        return listing
    photos = [
        dataclasses.replace(p, split="test") if p.split in tests else p for p in listing.photos
    ]
    return Listing(photos, listing.notes)


def _without_hidden_labels(listing: Listing) -> Listing:
    """Beside classes that are numbered from 0, -1 is no label. In -1, 0 and 1 it may be one."""
    others = {photo.label for photo in listing.photos} - {_HIDDEN}
    kept = [photo for photo in listing.photos if photo.label != _HIDDEN]
    count = len(listing.photos) - len(kept)
    if not (count and len(others) > 2 and "0" in others and all(map(str.isdecimal, others))):
        return listing
    note = f"{count:,} images have the label -1, so they are taken as unlabelled, and left out."
    return Listing(kept, [*listing.notes, note])


def _is_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except FileNotFoundError:
        remedy = "Give a folder of class folders, a CSV or an .npz."
        raise InputError(f"There is no {path}. {remedy}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _list_folder(root: Folder, layout: Layout) -> Listing:
    """Lists the class folders or, where they are in doubt, a table that has the labels."""
    shards, tables = files_near_the_top(root, [parquet.SUFFIX]), tables_in(root)
    shards = [*filter(parquet.has_images, shards)] if tables and root.count else shards
    if shards and len({folder.name for _, folder in class_folders(root, layout)}) < 2:
        return parquet.list_parquet(shards, layout, root.path)
    if layout.is_of_a_table:
        return list_tables(root, layout)
    classes = class_folders(root, layout)
    doubt, called = check_class_folders(classes, layout), {folder.name for _, folder in classes}
    is_unsure = len(called) < 2 or mention_several_splits(called)
    if tables and (doubt or (is_unsure and not layout.class_level)):
        try:
            return list_tables(root, layout)
        except InputError as error:
            if isinstance(error, EncodingError):
                raise
            if doubt:
                raise InputError(f"{root.path} {doubt}\nIts tables do not help: {error}") from error
    if doubt:
        raise InputError(f"{root.path} {doubt}{hint_at_unread_labels(root)}")
    listing = list_folders(root, classes, layout)
    if not tables:
        return listing
    unread = some_of([name_of(table, root.path) for table in tables])
    note = (
        f"The folders are the classes. To take the labels from a table, give it instead: {unread}."
    )
    return Listing(listing.photos, [note, *listing.notes])


def _check_spellings(labels: set[str], origin: str) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        spelling = " ".join(label.casefold().split()).removesuffix(".0")
        if (other := seen.setdefault(spelling, label)) != label:
            raise InputError(
                f"{origin} has the labels {other!r} and {label!r}. If they are one class, spell "
                "them alike; if not, name them further apart."
            )


def read_photos(
    listing: Listing,
    shape: tuple[int, ...],
    data_folder: Path | None,
    *,
    crop: bool = False,
    levels: Levels | None = None,
) -> DecodedPhotos:
    """Decodes the photos. Without `levels`, deep images share the training images' scale.

    Without a `data_folder`, nothing is stored.
    """
    cache = Cache(data_folder and data_folder / "decoded-images")
    decoded = decode_once(listing.photos, shape, cache, crop=crop, levels=levels or "own")
    of_photos = zip(listing.photos, decoded.facts, strict=True)
    spans = [facts.span for photo, facts in of_photos if facts.span and photo.split == "train"]
    if levels is None and spans:
        levels = levels_for(min(low for low, _ in spans), max(high for _, high in spans))
        decoded = decode_once(listing.photos, shape, cache, crop=crop, levels=levels)
    problems = [facts.problem for facts in decoded.facts]
    pairs = zip(listing.photos, problems, strict=True)
    skipped = [f"{photo.name} ({problem})" for photo, problem in pairs if problem]
    rows = [row for row, problem in enumerate(problems) if not problem]
    if not rows:
        raise InputError(
            f"None of the images can be read: {some_of(skipped)}. Check the files. For a table, "
            "name their folder with `images`."
        )
    notes = [*listing.notes]
    if skipped:
        named = some_of(skipped, most=_MOST_SKIPPED_NAMED)
        notes.append(f"Skipped {len(skipped):,} that cannot be read: {named}.")
    if len(skipped) > _USUAL_SHARE_OF_FAULTS * len(problems):
        notes.append(DataWarning.of(f"{len(skipped):,} of {len(problems):,} files cannot be read"))
    return DecodedPhotos(
        photos=[listing.photos[row] for row in rows],
        images=decoded.images.subset(np.array(rows)),
        digests=[decoded.facts[row].digest for row in rows],
        notes=[*notes, *_notes_on_pictures(listing.photos, decoded)],
    )


def _notes_on_pictures(photos: Sequence[Photo], decoded: Decoded) -> Iterator[str]:
    pairs, levels = [*zip(photos, decoded.facts, strict=True)], decoded.images.levels
    if deep := sum(facts.span is not None for facts in decoded.facts):
        scales = {
            "own": "Each is scaled by its own range, since the training images had 8.",
            "full": "As in training, they are scaled by all that their files could hold.",
        }
        how = scales[levels] if isinstance(levels, str) else _SCALE.format(*levels)
        yield f"{deep:,} images have more than 8 bits. {how}"
    if paged := [photo.name for photo, facts in pairs if facts.has_more_pages]:
        summary = f"{len(paged):,} files have several pages or frames, and only the first is read"
        yield DataWarning.of(summary, paged, "Save any other that matters as a file of its own.")
    if banded := [photo.name for photo, facts in pairs if facts.is_nowhere_opaque]:
        summary = f"{len(banded):,} images have a fourth band that is nowhere opaque"
        advice = "It is taken as transparency, on white. If it is not, save them without it."
        yield DataWarning.of(summary, banded, advice)
    dark = [photo.name for photo, facts in pairs if facts.is_dark]
    if len(dark) > _USUAL_SHARE_OF_FAULTS * len(photos):
        summary = f"{len(dark):,} images are so dark that little can be seen in them"
        yield DataWarning.of(summary, dark, "Check that all were saved on the same scale.")
