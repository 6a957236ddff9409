"""Trains the experiment again without each fold of its training split, as `train.folds` asks."""

import dataclasses

import jax
import numpy as np

from ensmix.core.dataset import Folds
from ensmix.core.errors import InputError
from ensmix.core.types import PyTree
from ensmix.io.console import with_progress
from ensmix.metrics.copies import near_copies, units_of
from ensmix.metrics.neighbours import comparable, nearest_pairs
from ensmix.training.job import Job
from ensmix.training.loop import run_epochs
from ensmix.training.trainer import TrainState


def train_folds(job: Job, first: TrainState) -> Folds:
    """Trains a model without each fold. All start from the state `first`."""
    experiment, train, copies = job.setup.experiment, job.splits["train"], None
    if job.setup.encoder is not None:
        copies = near_copies(nearest_pairs(comparable(np.asarray(train.inputs))), train.labels)
    units, count = units_of(len(train), train.units, copies), experiment.train.folds
    fold_of = assign_folds(train.labels, units, count, experiment.data_settings.seed)
    others = (np.flatnonzero(fold_of != fold) for fold in range(fold_of.max() + 1))
    first = jax.device_get(first)
    variables = [
        train_on(job, first, rows) for rows in with_progress(others, count, "Cross-validating")
    ]
    return Folds(fold_of, units, tuple(variables))


def assign_folds(labels: np.ndarray, units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Returns each example's fold. Whole units are dealt out in turn, class by class."""
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise InputError(
            "All the training images are copies of one picture, or of one unit, so none can be "
            "held out. Give images of several."
        )
    # RandomState's stream is frozen, so the folds are the same under every version of NumPy.
    order = np.lexsort((np.random.RandomState(seed).permutation(len(first)), labels[first]))
    return (np.argsort(order) % count)[unit_of]


def train_on(job: Job, first: TrainState, rows: np.ndarray) -> PyTree:
    """Trains on `rows` for as many steps as the run takes, so that its compiled step serves."""
    setup = job.setup
    sampler = dataclasses.replace(setup.sampler, num_examples=len(rows))
    on_rows = dataclasses.replace(
        job, rows_at=lambda step: rows[sampler(setup.experiment.seed, step)]
    )
    copy = setup.devices.replicate(jax.tree.map(np.array, first))  # The step consumes its state.
    return jax.device_get(setup.trainer.final_variables(run_epochs(on_rows, copy)))
