"""Audits all of the user's labelled images, by heads that never saw the image that they judge."""

import dataclasses
from collections.abc import Mapping
from types import EllipsisType
from typing import Any

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset, LazyImages, Split
from ensmix.core.errors import InputError
from ensmix.data.images import in_memory
from ensmix.data.images.listing import Layout
from ensmix.evaluation.scoring import fit_predictor
from ensmix.io.console import log_notes
from ensmix.io.paths import PathLike
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.audit import Suspect, suspects
from ensmix.metrics.copies import units_of
from ensmix.photos.plan import Data, Options, plan_fit
from ensmix.predictors.base import FittedPredictor
from ensmix.runtime.devices import start_devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.training.folds import train_folds
from ensmix.training.job import Job, compile_job
from ensmix.training.setup import build_setup
from ensmix.training.warm_start import first_state


def audit(
    data: Any,
    *,
    labels: Any = None,
    weights: PathLike | EllipsisType = ...,
    size: int | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    unit_column: str | None = None,
    images: PathLike | None = None,
    class_level: int | None = None,
    encoding: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> list[Suspect]:
    """Lists likely wrong labels, then near-duplicates, then outliers, each worst first.

    The arguments are those of `fit`, with which it shares its cached vectors. It changes no file.
    """
    layout = Layout.of(file_column, label_column, images, class_level, encoding, unit_column)
    data = in_memory.as_listing(data, labels, layout)
    return audit_data(data, Options.of(data, layout, weights, overrides, size=size))[0]


def audit_data(data: Data, options: Options) -> tuple[list[Suspect], Dataset]:
    """Returns the suspects, and the data in the splits that `fit` would give it."""
    experiment, dataset = plan_fit(data, options)
    if experiment.make_encoder() is None or not experiment.train.folds:
        raise InputError(
            "An audit needs a frozen DINOv2 and folds. Leave out `weights` and `overrides`."
        )
    log_notes(dataset.info.notes)
    job = job_on_all(experiment, dataset)
    vectors = np.asarray(job.splits["train"].inputs)
    return suspects([cross_validate(job)[0]], vectors, dataset.info.class_names), dataset


def job_on_all(experiment: Experiment, dataset: Dataset) -> Job:
    """Compiles a job whose training split has the images of every split, in their order."""
    whole, runtime = _join_splits(dataset), experiment.runtime
    info = dataclasses.replace(dataset.info, counts=dataset.info.counts | {"train": len(whole)})
    devices = start_devices(runtime.devices, deterministic=runtime.deterministic)
    return compile_job(
        build_setup(experiment, Dataset({**dataset.splits, "train": whole}, info), devices)
    )


def cross_validate(job: Job) -> tuple[LabelledPredictions, FittedPredictor]:
    """Predicts each training image out of fold. No model is trained on all of them."""
    setup = job.setup
    first = first_state(setup, setup.experiment.train.start_from)
    splits = FittingSplits(setup.dataset.splits, setup.inference, train_folds(job, first))
    predictor = fit_predictor(setup.experiment, setup.model(first), splits)
    return splits.out_of_fold(predictor), predictor


def _join_splits(dataset: Dataset) -> Split:
    """The splits of photos differ only in which of the decoded images they take."""
    keys, labels, units = (
        np.concatenate(arrays)
        for arrays in zip(*map(_arrays_of, dataset.splits.values()), strict=True)
    )
    images = dataset.splits["train"].inputs
    assert isinstance(images, LazyImages)
    return Split(dataclasses.replace(images, keys=keys), labels, None, units_of(len(keys), units))


def _arrays_of(split: Split) -> tuple[Any, ...]:
    assert isinstance(split.inputs, LazyImages)
    return split.inputs.keys, split.labels, split.units
