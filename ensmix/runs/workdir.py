"""Which folder an experiment trains in, whether it may, and what is left to do there."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from ensmix.config.experiment import Experiment
from ensmix.config.identity import all_keys, differences, evaluation_differences, training_keys
from ensmix.core.dataset import Dataset, DatasetInfo
from ensmix.core.errors import InputError, cannot_write, some_of
from ensmix.data.loading import load_dataset
from ensmix.data.source import Source
from ensmix.io.console import logger
from ensmix.io.paths import PathLike, absolute, as_path, in_bucket
from ensmix.runs.code import edited_classes, edited_in_training
from ensmix.runs.folder import RunFolder
from ensmix.runtime.processes import all_or_none, check_same_everywhere, on_lead
from ensmix.stored import migrate
from ensmix.stored.names import CHECKPOINTS
from ensmix.stored.record import ChangedDefault, RunRecord
from ensmix.stored.results import are_of_other_tests

Action = Literal["train", "resume", "retrain", "rescore", "evaluate", "complete", "done"]


class OtherDataError(InputError):
    """A run is given other training data than it began on."""


def folder_for(experiment: Experiment, workdir: PathLike | None) -> RunFolder:
    default = Path("runs", f"{experiment.name}-{experiment.scale}-seed{experiment.seed}")
    return RunFolder(default if workdir is None else as_path(workdir))


def next_action(
    folder: RunFolder,
    experiment: Experiment,
    *,
    retrain: bool = False,
    dataset: Dataset | None = None,
) -> Action:
    """Decides what is left to do, so that `folder` holds the results of `experiment`.

    It takes no lock, so a finished run can be read from a folder that is not writable.

    Args:
        folder: The folder of a run or an evaluation. It need not exist.
        experiment: Any run in the folder must train to the same weights as this does.
        retrain: Whether work that came from code that has since been edited is to be redone.
        dataset: The experiment's data, if it has been read.

    Returns:
        "train" or "resume" if the run has not finished. "retrain" or "rescore" if its weights,
        or only its results, are from edited code. "evaluate" if its results are for other
        settings or other test data. "complete" if they lack the figures of a download that
        failed. Otherwise "done".
    """
    if (record := matching_record(folder, experiment)) is None:
        return "train"
    if retrain and edited_in_training(record):
        return "retrain"
    if (results := folder.read_results()) is None:
        return "resume" if folder.holds(CHECKPOINTS) else "train"
    if retrain and edited_classes(record):
        return "rescore"
    is_other_test = dataset is not None and are_of_other_tests(results, dataset)
    if is_other_test or evaluation_differences(Experiment.stored(record.config), experiment):
        return "evaluate"
    return "complete" if "missing" in results else "done"


def matching_record(folder: RunFolder, experiment: Experiment) -> RunRecord | None:
    """Returns the record of any run that has begun in `folder`. Refuses another experiment's."""
    check_same_everywhere("another config", training_keys(experiment))
    record = folder.read_record()
    if record and (changed := differences(Experiment.stored(record.config), experiment)):
        raise InputError(
            f"{folder.path} holds another experiment. These keys differ: {'; '.join(changed)}. "
            "Choose another `workdir`, or delete that folder."
        )
    return record


def keep_original_defaults(record: RunRecord | None, experiment: Experiment) -> Experiment:
    """Gives the experiment the defaults that its run began with, if those have since changed."""
    if record is None:
        return experiment
    begun = with_old_defaults(experiment, record.changed_defaults)
    if begun is experiment or differences(Experiment.stored(record.config), begun):
        return experiment
    logger.info(
        f"This work began before a default changed, and keeps the old value: "
        f"{'; '.join(differences(begun, experiment))}. For the new one, choose another `workdir`."
    )
    return begun


def with_old_defaults(experiment: Experiment, changed: Mapping[str, ChangedDefault]) -> Experiment:
    """Undoes the changed defaults, apart from any that an override asked for."""
    keys = all_keys(experiment) if changed else {}
    old = {
        key: default.old
        for key, default in changed.items()
        if keys.get(key) == default.new and key not in experiment.given_keys
    }
    return experiment.changed(old) if old else experiment


def new_defaults(record: RunRecord, *keys: str) -> dict[str, Any]:
    """Returns today's value for any of these keys whose default has changed since the run began."""
    return {key: default.new for key, default in record.changed_defaults.items() if key in keys}


def load_data(folder: RunFolder, source: Source, *, needs_validation: bool) -> Dataset:
    """Reads `source`, into the same splits as any run that has begun in `folder` had."""
    record, stored = folder.read_record(), folder.read_stored_splits()
    with all_or_none():
        migrated = record and stored and migrate.reload_photos(record, source, stored)
        return migrated or load_dataset(source, needs_validation=needs_validation, stored=stored)


def check_same_data(folder: RunFolder, record: RunRecord | None, now: DatasetInfo) -> None:
    if record is not None and record.dataset.checksum != now.checksum:
        raise OtherDataError(
            f"The run in {folder.path} began on other training data. "
            "Give the data that it began on, or choose another `workdir`."
        )
    if record is not None and record.dataset.class_names != now.class_names:
        pairs = zip(record.dataset.class_names, now.class_names, strict=False)
        renamed = some_of([f"{old!r} is now {new!r}" for old, new in pairs if old != new])
        raise InputError(
            f"The run in {folder.path} began with other names for its classes, and would go on "
            f"predicting those: {renamed}. Name them as they were, there or in the run's "
            "config.json, or choose another `workdir`."
        )


@on_lead
def check_usable(folder: RunFolder) -> None:
    """Refuses a folder that is unwritable, or that another run is using. It does not make it."""
    path = absolute(folder.path)
    if in_bucket(path):
        if odd := re.search(r"[\[?#]|\*\*", str(path)):
            raise InputError(
                f"Orbax cannot keep checkpoints in a bucket's folder with {odd[0]} in its path. "
                "Choose another `workdir`."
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
