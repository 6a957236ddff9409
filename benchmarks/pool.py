"""The trials on photos encode a data set once, and then train heads on many draws of it."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset, Folds, Split
from ensmix.data.images.listing import Layout
from ensmix.evaluation.scoring import fit_predictor
from ensmix.metrics.copies import near_copies, units_of
from ensmix.metrics.neighbours import comparable, nearest_pairs
from ensmix.photos.audit import job_on_all
from ensmix.photos.plan import DINOV2, Options, plan_fit
from ensmix.predictors.base import FittedPredictor
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.training.folds import assign_folds, train_on


def plan_default_fit(data: Path, overrides: Mapping[str, Any]) -> tuple[Experiment, Dataset]:
    return plan_fit(data, Options.of(data, Layout(), DINOV2, overrides))


class Pool:
    """Holds the vectors of every image in `all`, with those of the training split first."""

    def __init__(self, data: Path, overrides: Mapping[str, Any]) -> None:
        experiment, self.dataset = plan_default_fit(data, overrides)
        self._job = job_on_all(experiment, self.dataset)
        setup, standardised = self._job.setup, np.asarray(self._job.splits["train"].inputs)
        self._first, images = jax.device_get(setup.initial_state()), setup.dataset.splits["train"]
        model = setup.model(self._first)
        copies = near_copies(nearest_pairs(comparable(standardised)), images.labels)
        units = units_of(len(images), images.units, copies)
        self.all = Split(setup.inference.vectors(model, images.inputs), images.labels, None, units)
        self.inference = dataclasses.replace(setup.inference, cache=None, batch_size=256)
        self.model = model.on_vectors()

    def fit(self, rows: np.ndarray) -> FittedPredictor:
        """Returns what `ensmix fit` would make of these images. The predictor takes vectors."""
        experiment, train = self._job.setup.experiment, self.all.take(rows)
        assert train.units is not None
        fold_of = assign_folds(train.labels, train.units, experiment.train.folds, seed=0)
        parts = (*(rows[fold_of != fold] for fold in range(experiment.train.folds)), rows)
        *of_folds, variables = (train_on(self._job, self._first, part) for part in parts)
        folds = Folds(fold_of, train.units, tuple(of_folds))
        splits = FittingSplits({"train": train}, self.inference, folds)
        return fit_predictor(experiment, self.model.replace(variables=variables), splits)
