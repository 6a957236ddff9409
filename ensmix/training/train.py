"""Trains an experiment, evaluates it, and writes its report."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ensmix.config.experiment import Experiment
from ensmix.config.identity import evaluation_differences
from ensmix.config.loading import load_experiment
from ensmix.evaluation.evaluate import add_missing
from ensmix.evaluation.finished import put_in_order
from ensmix.io.console import say
from ensmix.io.paths import PathLike
from ensmix.runs import edits
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import ENCODER_WEIGHTS
from ensmix.runs.run import Run
from ensmix.runs.weights import last_checkpoint
from ensmix.runs.workdir import as_begun, check_same_data, earlier_record, folder_for
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.memory import explaining_exhaustion
from ensmix.training.folds import train_folds
from ensmix.training.job import Job
from ensmix.training.loop import run_epochs
from ensmix.training.prepare import prepare
from ensmix.training.trainer import say_if_fewer_groups
from ensmix.training.warm_start import shared_start


def train(
    config: ConfigDict | Mapping[str, Any] | PathLike,
    workdir: PathLike | None = None,
    *,
    retrain: bool = False,
) -> Run:
    """Trains, evaluates and reports. Resumes an unfinished run, and returns a finished one as is.

    If CIFAR-C cannot be downloaded, the run ends without its shift figures. A later call adds them.

    Args:
        config: A config, or the file or name that `load_config` takes.
        workdir: The run's folder; by default `runs/EXPERIMENT-SCALE-seedN`.
        retrain: If the source of one of your own components has changed since the folder's run
            began, keep that run under another name and train again.

    Raises:
        InputError: If the config, the data or the folder cannot be used.
        DivergedError: If the loss stops being finite.
        PreemptedError: After SIGTERM, once the current step is saved.
    """
    if isinstance(config, str | os.PathLike):
        experiment = load_experiment(config)
    else:
        experiment = Experiment.parse(config)
    return train_experiment(experiment, folder_for(experiment, workdir), retrain=retrain)


def train_experiment(experiment: Experiment, folder: RunFolder, *, retrain: bool = False) -> Run:
    wanted, experiment = experiment, as_begun(folder.read_record(), experiment)
    earlier = earlier_record(folder, experiment)
    edited = ", ".join(edits.edited(earlier)) if earlier else ""
    if earlier and edited and retrain:
        if edits.edited_in_training(earlier):  # Or else it only needs to be scored again.
            edits.set_aside(folder)
            experiment = wanted
    # Looking before locking lets a finished run be read from a folder that is not writable.
    elif earlier and folder.read_results():
        put_in_order(run := Run(folder.path), experiment)
        say(
            f"warning: The code of {edited} has changed since the run in {folder.path} was made, "
            "so its figures are from the old code. To train again, add --retrain."
            if edited
            else f"{folder.path} holds this run, already finished."
        )
        if changed := "; ".join(evaluation_differences(earlier.experiment, experiment)):
            say(f"Its results are from other settings: {changed}. Use `ensmix evaluate` for these.")
            return run
        return add_missing(run, experiment)
    return finish(Job.compile(prepare(experiment, folder)))


def finish(job: Job) -> Run:
    """Trains the epochs that are left, and scores the run, even if it has been scored before."""
    experiment, folder = job.experiment, job.folder
    with folder.locked(), explaining_exhaustion():
        # Another run may have used the folder since this one was prepared.
        check_same_data(folder, earlier := earlier_record(folder, experiment), job.dataset.info)
        folder.reopen()
        record = job.record
        if earlier:
            record = dataclasses.replace(record, groups_by_default=earlier.groups_by_default)
        if earlier and folder.holds("checkpoints"):
            record = edits.resumed(earlier, record)
        folder.write_record(record, job.devices)
        folder.write_rows(job.rows)
        if job.encoder is not None:
            folder.write_weights(ENCODER_WEIGHTS, job.encoder.as_arrays())
        if experiment.train.shared_epochs:
            train_experiment(shared_start(experiment, folder.start.read_record()), folder.start)
        job.scorer.say_missing(folder)
        say(
            f"Training {experiment.name}:{experiment.scale} in {folder.path}: "
            f"{job.num_parameters:,} parameters, {job.sampler.num_examples:,} examples, "
            f"on {job.devices}."
        )
        say_if_fewer_groups(job.trainer, job.sampler)
        model, folds = job.model(run_epochs(job)), None
        last_checkpoint(
            folder, record, model.variables
        )  # It is not finished unless they read back.
        if experiment.train.folds:
            folder.write_folds(folds := train_folds(job))
        splits = FittingSplits(job.dataset.splits, job.scorer.inference, folds)
        predictor = job.scorer.fit_predictor(model, splits)
        epochs = (*folder.start.read_history(), *folder.read_history())
        job.scorer.write(folder, predictor, sum(epoch["seconds"] for epoch in epochs), splits)
    job.scorer.say_missing(folder)
    return Run(folder.path)
