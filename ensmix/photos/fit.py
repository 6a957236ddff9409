"""Turns the user's own labelled images into a calibrated run, with no config file."""

import dataclasses
import os
from collections.abc import Mapping
from types import EllipsisType
from typing import Any

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset
from ensmix.core.errors import InputError
from ensmix.data.images.in_memory import as_listing
from ensmix.data.images.listing import Layout
from ensmix.io import dinov2, model_files
from ensmix.io.console import log_notes, logger
from ensmix.io.paths import PathLike
from ensmix.metrics import class_mix
from ensmix.metrics.promises import given, in_class_order
from ensmix.photos.plan import DINOV2, Data, Options, plan_fit
from ensmix.photos.update import (
    add_changes,
    change_promises,
    differs_only_in_promises,
    next_workdir,
    options_for_update,
)
from ensmix.report.sheet import Column, Sheet, as_text
from ensmix.runs.folder import RunFolder
from ensmix.runs.run import Run, load_run
from ensmix.runs.workdir import (
    OtherDataError,
    check_same_data,
    check_usable,
    matching_record,
    next_action,
)
from ensmix.stored.names import CHECKPOINTS
from ensmix.stored.results import are_of_other_tests
from ensmix.training.train import train_and_evaluate, train_experiment

_MOST_CLASSES_SHOWN = 20


def fit(
    data: Any,
    workdir: PathLike | None = None,
    *,
    labels: Any = None,
    update: PathLike | Run | None = None,
    weights: PathLike | EllipsisType | None = ...,
    fine_tune: bool = False,
    size: int | None = None,
    flip: bool = True,
    max_error: float | None = None,
    per_class_error: bool | None = None,
    catch: Mapping[str, float] | None = None,
    protect_rare: bool | None = None,
    coverage: float | None = None,
    per_class: bool | None = None,
    class_shares: Mapping[str, float] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    unit_column: str | None = None,
    images: PathLike | None = None,
    class_level: int | None = None,
    encoding: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Trains an ensemble on labelled images, calibrates it and reports. It resumes as `train` does.

    Args:
        data: A folder of class folders, a CSV or a DataFrame of `file,label`, an `.npz`, a
            dictionary of the arrays that an `.npz` would hold, or images as `predict` takes them.
        workdir: The run's folder; by default `runs/NAME-fit-seed0`, or `RUN-2` for an update.
        labels: A name or a number for each of those images.
        update: An earlier run, which stays as it is. The new one has its settings and its splits,
            and says what got better or worse.
        weights: A DINOv2 or a ResNet: its name on the Hugging Face hub, its folder, or its
            `.safetensors` file. By default it is facebook/dinov2-small; None trains from scratch.
        fine_tune: Whether to train DINOv2 too, and not only heads on it. A ResNet always is.
        size: The side of the square that each image is stretched to; by default it is chosen.
        flip: Whether a mirror image is of the same class.
        max_error, per_class_error, protect_rare, coverage, per_class: The promises, which
            docs/photo_reference.md describes. One that is left out stays as the run last had it.
        catch: By name, the share of a class that must be answered as that class or referred.
        class_shares: By name, the shares that classes are expected to have in use.
        file_column, label_column: The headings of a table's files and labels, if in doubt.
        unit_column: The heading of its patients, lots or scenes, if in doubt, or "none" if every
            image is independent.
        images: The folder of a table's images; by default they are looked for below its own.
        class_level: 1 if the outer folders are the classes, 2 if the folders inside them are.
        encoding: The encoding of a table, such as "cp1252"; by default UTF-8.
        overrides: Values for any other config keys, by dotted key.
    """
    if not isinstance(workdir, str | os.PathLike | None):
        raise InputError("The second argument is the run's folder. Give labels as `labels=`.")
    layout = Layout.of(file_column, label_column, images, class_level, encoding, unit_column)
    data, overrides = as_listing(data, labels, layout), dict(overrides or {})
    promises = given(
        max_error=max_error,
        per_class_error=per_class_error,
        protect_rare=protect_rare,
        coverage=coverage,
        per_class=per_class,
    )
    by_class = given(catch=catch, class_shares=class_shares)
    if (promises or by_class) and overrides.get("predictor.name", "calibrated") != "calibrated":
        raise InputError(
            "The options for promises are for the calibrated predictor. With another, leave them "
            "out, or set the keys of its calibrated stage, such as predictor.inner.max_error."
        )
    overrides = {f"predictor.{key}": value for key, value in promises.items()} | overrides
    recipe: dict[str, Any] = {"fine_tune": fine_tune, "size": size, "flip": flip}
    options = Options.of(data, layout, weights, overrides, by_class=by_class, **recipe)

    old = update if isinstance(update, Run | None) else load_run(update)
    folder = options.folder(next_workdir(old) if old and workdir is None else workdir)
    check_usable(folder)
    previous_run = None
    if old is not None:
        options, previous_run = options_for_update(old, options, folder)

    experiment, dataset = plan_fit(data, options, folder, previous_run)
    experiment = _with_class_promises(experiment, dataset, by_class, previous_run or folder)
    _check_same_photos(folder, experiment, dataset)
    logger.info(class_counts(dataset))
    log_notes(dataset.info.notes)
    run = _do_what_is_left(folder, experiment, dataset)
    return run if old is None else add_changes(run, dataset, old, data, options)


def dry_run(data: Data, workdir: PathLike | None, options: Options) -> Dataset:
    """Returns the data set that `fit` would train on. It downloads and stores nothing."""
    if (weights := options.weights) and not options.fine_tune and _looks_like_dinov2(weights):
        options = dataclasses.replace(options, weights=DINOV2)
    elif weights:
        # Its recipe may need a download. Training from scratch holds out the same splits.
        keys = {k: v for k, v in options.overrides.items() if "." not in k.removeprefix("data.")}
        options = dataclasses.replace(
            options, weights=None, are_weights_chosen=True, fine_tune=False, overrides=keys
        )
    return plan_fit(data, options, options.folder(workdir), is_dry_run=True)[1]


def class_counts(dataset: Dataset) -> str:
    """Tabulates how many images each class has in each split."""
    info, names = dataset.info, dataset.info.class_names
    counts = {n: np.bincount(s.labels, minlength=len(names)) for n, s in dataset.splits.items()}
    rows = [
        {"class": name} | {split: counts[split][number] for split in counts}
        for number, name in enumerate(names[:_MOST_CLASSES_SHOWN])
    ]
    rows.append({"class": f"all {len(names):,} classes"} | info.counts)
    columns = [Column("class", "images of", ""), *(Column(split, split, ",d") for split in counts)]
    return as_text(Sheet("", columns, rows))


def _do_what_is_left(folder: RunFolder, experiment: Experiment, dataset: Dataset) -> Run:
    """Finishes the run. Unlike `train`, it rescores one whose settings or test images are new."""
    action = next_action(folder, experiment, dataset=dataset)
    if action == "evaluate" and folder.holds(CHECKPOINTS):
        run = Run(folder.path)
        is_same_test = not are_of_other_tests(run.results, dataset)
        if is_same_test and differs_only_in_promises(run, experiment):
            return change_promises(run, experiment, dataset)
    elif action in ("train", "resume"):
        logger.info(_describe_training(experiment, dataset))
    else:
        return train_experiment(experiment, folder)  # It checks the run, and leaves it alone.
    return train_and_evaluate(experiment, folder, dataset)


def _check_same_photos(folder: RunFolder, experiment: Experiment, dataset: Dataset) -> None:
    try:
        check_same_data(folder, matching_record(folder, experiment), dataset.info)
    except OtherDataError as error:
        raise InputError(
            f"{error} For a new model that follows it, give that folder as `update`, in place of "
            "`workdir`."
        ) from error


def _with_class_promises(
    experiment: Experiment, dataset: Dataset, by_class: Mapping[str, Any], earlier: RunFolder
) -> Experiment:
    """Puts these promises in the order of the classes, which only the data can tell."""
    names, record, keys = dataset.info.class_names, earlier.read_record(), experiment.predictor.keys
    if record is not None and (before := record.dataset.class_names) != names:
        if keys.get("class_shares") and "class_shares" not in by_class:
            raise InputError("The classes have changed, so give `class_shares` again.")
        if caught := {n: s for n, s in zip(before, keys.get("catch", ()), strict=False) if s}:
            by_class = {"catch": caught, **by_class}
    shares = {key: in_class_order(key, named, names) for key, named in by_class.items()}
    if shares.get("class_shares"):
        labels = dataset.splits["train"].labels
        shares["class_shares"] = class_mix.resolve_class_shares(
            by_class["class_shares"], names, labels
        )
    return experiment.changed({f"predictor.{key}": value for key, value in shares.items()})


def _looks_like_dinov2(weights: str) -> bool:
    is_on_hub = weights.startswith(model_files.HUB)
    return "dinov2" in weights.lower() if is_on_hub else dinov2.is_dinov2(weights)


def _describe_training(experiment: Experiment, dataset: Dataset) -> str:
    if frozen := experiment.encoder.keys.get("weights"):
        how = f"Training heads on the frozen {frozen.removeprefix(model_files.HUB)}"
    elif start := experiment.train.start_from:
        how = f"Fine-tuning {start.removeprefix(model_files.HUB)}"
    else:
        how = "Training from scratch"
    side = dataset.info.input_shape[0]
    return f"{how} at {side} x {side} pixels, for {experiment.train.epochs} epochs."
