"""Test data for a model that was trained on something else."""

import dataclasses
import itertools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.config.spec import Spec, built_in
from ensmix.core.corruption_names import CORRUPTIONS
from ensmix.core.dataset import Dataset, DatasetInfo, Split
from ensmix.core.errors import InputError, nearest, some_of
from ensmix.data.array_file import ArrayFile
from ensmix.data.arrays import read_test_split
from ensmix.data.images.listing import Layout, Listing
from ensmix.data.loading import load_dataset, validate_split
from ensmix.data.source import Source
from ensmix.data.splits import split_to_test_on
from ensmix.io.console import DataWarning, log_notes, summaries
from ensmix.runs.run import Run

if TYPE_CHECKING:
    from ensmix.data.images.reading import DecodedPhotos

_UNCHECKED = "The model cannot recognise every copy of its training images, so some may count here."


def holds_corruptions(data: str) -> bool:
    """Returns whether `data` is a folder like CIFAR-10-C, and not one of class folders."""
    return any(_exists(Path(data, f"{name}.npy").expanduser()) for name in CORRUPTIONS)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - pathlib raises for a name that is too long.


def other_data(
    data: str,
    experiment: Experiment,
    run: Run,
    layout: Layout | None,
    *,
    to_calibrate: bool = False,
) -> Dataset:
    """Reads a data source, an `.npz`, class folders or a CSV as a test split for a model.

    Photos that the model learned from are reported or, `to_calibrate`, left out.
    """
    path, sources, like = Path(data).expanduser(), built_in("data"), run.data
    is_source = data in sources or re.fullmatch(r"[\w.]+:\w+", data)
    # A folder may share a source's name. Two sources cannot be read without a path.
    if is_source and data not in ("photos", "arrays") and not (_exists(path) and like.is_of_photos):
        split = _read_source(data, experiment, like)
    elif not _exists(path):
        raise InputError(
            f"There is no file, folder or data source {data}. Give class folders, a CSV, an .npz, "
            f"a folder like CIFAR-10-C, or one of {', '.join(sorted(sources))}."
        )
    elif path.suffix.lower() == ".npz" and not like.is_of_photos:
        is_by_name = experiment.data.name == ArrayFile.short_name  # As in its training.
        read = ArrayFile(path=data).test_split(like.class_names) if is_by_name else None
        split = validate_split(read or read_test_split(path), len(like.class_names), str(path))
    else:
        found = _read_photos(path, layout or Layout(), like, experiment.data_settings.folder)
        return _as_dataset(_check_unseen(found, run, to_calibrate=to_calibrate), like)
    if split.inputs.shape[1:] != like.input_shape:
        raise InputError(
            f"{data} has inputs of shape {split.inputs.shape[1:]}, but the run takes "
            f"{like.input_shape}. Resize them."
        )
    # Its groups, if any, are not those that the run names.
    split = dataclasses.replace(split, groups=None)
    warnings = like.warnings + (_UNCHECKED,) * to_calibrate
    return Dataset({"test": split}, dataclasses.replace(like, notes=(), warnings=warnings))


def _read_source(name: str, experiment: Experiment, like: DatasetInfo) -> Split:
    own = experiment.data_settings
    shared = {"dir": own.dir, "in_domain_classes": own.in_domain_classes}
    other = load_dataset(Spec[Source]("data", name, shared, "data").make(), needs_validation=False)
    if other.info.class_names != like.class_names:
        raise InputError(
            f"{name} has other classes than {experiment.data.name}, which the run was trained on. "
            "Give data with the same classes, in the same order."
        )
    return other.splits["test"]


def _read_photos(path: Path, layout: Layout, like: DatasetInfo, cache: Path) -> "DecodedPhotos":
    from ensmix.data.images.reading import list_examples, read_photos  # Arrow is slow to import.
    from ensmix.data.images.units import with_units

    listing = with_units(list_examples(path, layout), layout)
    if len(shape := like.input_shape) != 3 or shape[2] not in (1, 3):
        raise InputError(f"The run takes inputs of shape {shape}, not images. Give an .npz.")
    if len(given := {photo.split for photo in listing.photos}) > 1:
        used = split_to_test_on(given)
        note = f"Only the {used} split of {path.name} is used."
        listing = Listing([p for p in listing.photos if p.split == used], [*listing.notes, note])
    if unknown := sorted({photo.label for photo in listing.photos} - set(like.class_names)):
        raise InputError(
            f"{path} has classes that the model lacks: {some_of(unknown)}. Name them as its own "
            f"are, such as {nearest(unknown[0], like.class_names)!r}, or leave them out."
        )
    return read_photos(listing, shape, cache, crop=like.cropped, levels=like.levels)


def _check_unseen(found: "DecodedPhotos", run: Run, *, to_calibrate: bool) -> "DecodedPhotos":
    known, notes = run.folder.read_fingerprints(), [*found.notes]
    is_seen = known.recognise(found.edges, found.images.marks, [p.unit for p in found.photos])
    seen = [photo.name for photo in itertools.compress(found.photos, is_seen)]
    said = f"{len(seen):,} of these {len(is_seen):,} images were trained on, or look like copies"
    if not to_calibrate:
        # A few fingerprints match by chance.
        is_clear = len(seen) > known.chance_matches(len(is_seen))
        if is_clear or np.isin(found.images.marks, known.digests).any():
            notes.append(DataWarning.of(f"{said}, which flatters the figures", seen))
        return dataclasses.replace(found, notes=notes)
    if 2 * len(seen) > len(is_seen) or (seen and not known.has_every_digest):
        raise InputError(
            f"{said}, or are of a unit in training: {some_of(seen)}. No promise would hold for new "
            "ones. Recalibrate the model on images that it has never seen."
        )
    if seen:
        notes.append(f"{said}, or are of a unit in training. They are left out: {some_of(seen)}.")
    if not known.finds_copies:
        notes.append(DataWarning.of(_UNCHECKED.removesuffix(".")))
    return dataclasses.replace(found.take(np.flatnonzero(~is_seen)), notes=notes)


def _as_dataset(found: "DecodedPhotos", like: DatasetInfo) -> Dataset:
    split, groups, notes = found.as_split(like.class_names), like.group_names, [*found.notes]
    if absent := [name for c, name in enumerate(like.class_names) if c not in split.labels]:
        summary = f"These images lack {len(absent):,} of the classes, so nothing is known of those"
        notes.append(DataWarning.of(summary, absent, "Add some of each class."))
    log_notes(notes)

    if split.groups is not None:
        groups += tuple(sorted(set(split.groups.tolist()) - set(groups)))
        number = {name: position for position, name in enumerate(groups)}
        split = dataclasses.replace(split, groups=np.array([number[g] for g in split.groups]))
    described = dataclasses.replace(
        like,
        group_names=groups,
        notes=tuple(map(str, notes)),
        warnings=like.warnings + summaries(notes),
    )
    return Dataset({"test": split}, described)
