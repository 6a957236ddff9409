"""Trains the experiment again without each fold of its training split, as `train.folds` asks."""

import dataclasses

import jax
import numpy as np

from ensmix.core.errors import InputError
from ensmix.core.folds import Folds
from ensmix.core.types import PyTree
from ensmix.io.console import tracked
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.copies import near_copies, nearest_earlier, units_of
from ensmix.predictors.base import Bound
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.training.average import with_renewed_average
from ensmix.training.job import Job
from ensmix.training.loop import adapted
from ensmix.training.step import TrainState


def train_folds(job: Job) -> Folds:
    train, count = job.dataset.splits["train"], job.experiment.train.folds
    copies = None
    if job.vectors is not None:
        copies = near_copies(*nearest_earlier(job.vectors), train.labels)
    units = units_of(len(train), train.units, copies)
    fold_of = dealt(train.labels, units, count, job.experiment.data_settings.seed)
    others = (np.flatnonzero(fold_of != fold) for fold in range(fold_of.max() + 1))
    first = jax.device_get(job.first_state())
    variables = [trained_on(job, first, r) for r in tracked(others, count, "Cross-validating")]
    return Folds(fold_of, units, tuple(variables))


def cross_validated(job: Job) -> tuple[LabelledPredictions, Bound]:
    """The training split's out-of-fold predictions alone. No model is trained on all of it."""
    splits = FittingSplits(job.dataset.splits, job.scorer.inference, train_folds(job))
    predictor = job.scorer.fit_predictor(job.model(job.initial_state()), splits)
    return splits.out_of_fold(predictor), predictor


def dealt(labels: np.ndarray, units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each example's fold. Whole units are dealt out in turn, class by class."""
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise InputError(
            "All the training images are copies of one picture, or of one unit, so none can be "
            "held out. Give images of several."
        )
    # RandomState's stream is frozen, so the folds are the same under every version of NumPy.
    order = np.lexsort((np.random.RandomState(seed).permutation(len(first)), labels[first]))
    return (np.argsort(order) % count)[unit_of]


def trained_on(job: Job, first: TrainState, rows: np.ndarray) -> PyTree:
    """It takes as many steps as the run does, so that the one compiled step serves."""
    sampler = dataclasses.replace(job.sampler, num_examples=len(rows))
    state = job.devices.replicate(jax.tree.map(np.array, first)).packed()
    adapts = job.trainer.augmentation.needs_validation

    def index_of(step: int) -> np.ndarray:
        return rows[sampler(job.experiment.seed, step)]

    for step, examples in enumerate(job.feed.batches(index_of, range(job.trainer.total_steps)), 1):
        state, loss = job.step(state, examples)
        loss.block_until_ready()  # Or the batches of all steps would queue up in memory.
        if adapts and step % job.sampler.steps_per_epoch == 0:
            state = adapted(job, state, step)
    state = with_renewed_average(job, state, lambda step: job.feed(index_of(step)))
    return jax.device_get(job.trainer.final_variables(job.trainer.unpacked(state)))
