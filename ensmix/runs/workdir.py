"""Which folder an experiment trains in, and whether it may."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from ensmix.config.experiment import Experiment
from ensmix.config.identity import differences, training_keys
from ensmix.config.presets import AUTHORS_NORM_GROUPS, SCALES_WITH_GROUPS
from ensmix.config.record import RunRecord
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError, cannot_write, some_of
from ensmix.io.console import say
from ensmix.io.paths import PathLike, absolute, as_path, in_bucket
from ensmix.runs.folder import RunFolder
from ensmix.runtime.processes import check_alike, on_lead


def folder_for(experiment: Experiment, workdir: PathLike | None) -> RunFolder:
    default = Path("runs", f"{experiment.name}-{experiment.scale}-seed{experiment.seed}")
    return RunFolder(default if workdir is None else as_path(workdir))


def as_begun(record: RunRecord | None, experiment: Experiment) -> Experiment:
    """The experiment as its run began: without groups of batch norm, if they were no default."""
    begun = without_default_groups(experiment)
    if record is None or record.groups_by_default or differences(record.experiment, begun):
        return experiment
    if begun != experiment:
        say(
            "This work began with ensemble.norm_groups=1, and keeps that. For today's default of "
            f"{AUTHORS_NORM_GROUPS}, choose another --workdir."
        )
    return begun


def without_default_groups(experiment: Experiment) -> Experiment:
    ensemble = experiment.ensemble
    are_from_the_scale = (
        experiment.scale in SCALES_WITH_GROUPS
        and ensemble.keys.get("norm_groups") == AUTHORS_NORM_GROUPS
        and "ensemble.norm_groups" not in experiment.given_keys
    )
    if not are_from_the_scale:
        return experiment
    return replace(experiment, ensemble=replace(ensemble, keys={**ensemble.keys, "norm_groups": 1}))


def earlier_record(folder: RunFolder, experiment: Experiment) -> RunRecord | None:
    """The record of this experiment's earlier start in `folder`. Any other's is an error."""
    check_alike("another config", training_keys(experiment))
    record = folder.read_record()
    if record is not None and (changed := differences(record.experiment, experiment)):
        raise InputError(
            f"{folder.path} holds another experiment. These keys differ: {'; '.join(changed)}. "
            "Choose another --workdir, or delete that folder."
        )
    return record


@on_lead
def check_usable(folder: RunFolder) -> None:
    """Finds, without making the folder, whether it is unwritable or another run is using it."""
    path = absolute(folder.path)
    if in_bucket(path):
        if odd := re.search(r"[\[?#]|\*\*", str(path)):
            raise InputError(
                f"Orbax cannot keep checkpoints in a bucket's folder with {odd[0]} in its path. "
                "Choose another --workdir."
            )
        bucket = as_path(f"gs://{path.parts[2]}")
        if not bucket.exists():
            raise cannot_write(path, f"there is no bucket {bucket} that you can reach")
        return
    existing = next(part for part in (path, *path.parents) if os.path.lexists(part))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise cannot_write(folder.path, f"{existing} is not a writable folder")
    if existing == path and folder.read_record() is not None:
        with folder.locked():
            pass


def check_same_data(folder: RunFolder, earlier: RunRecord | None, now: DatasetInfo) -> None:
    if earlier is not None and earlier.dataset.checksum != now.checksum:
        raise InputError(
            f"The run in {folder.path} began on other training data. "
            "Give the data that it began on, or choose another --workdir."
            + (
                f" For a new model that follows it, give --update {shlex.quote(str(folder.path))} "
                "in place of --workdir."
                if earlier.experiment.scale == "fit"
                else ""
            )
        )
    if earlier is not None and earlier.dataset.class_names != now.class_names:
        pairs = zip(earlier.dataset.class_names, now.class_names, strict=False)
        renamed = some_of([f"{old!r} is now {new!r}" for old, new in pairs if old != new])
        raise InputError(
            f"The run in {folder.path} began with other names for its classes, and would go on "
            f"predicting those: {renamed}. Name them as they were, or choose another --workdir."
        )
