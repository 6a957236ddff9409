"""Trains an experiment, evaluates it, and writes its report."""

import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ensmix import build
from ensmix.config.identity import evaluation_differences
from ensmix.config.loading import checked_config, load_config
from ensmix.console import say
from ensmix.job import Job
from ensmix.loop import run_epochs
from ensmix.metrics.figures import summarise
from ensmix.run import Run
from ensmix.runtime.folder import RunFolder
from ensmix.step import TrainState
from ensmix.workdir import Workdir, check_same_data, check_usable, earlier_record, folder_for


def train(
    config: ConfigDict | Mapping[str, Any] | str | os.PathLike[str], workdir: Workdir | None = None
) -> Run:
    """Trains, evaluates and reports. Resumes an unfinished run, and returns a finished one as is.

    Args:
        config: A config, or the file or name that `load_config` takes.
        workdir: The run's folder; by default `runs/EXPERIMENT-SCALE-seedN`.

    Raises:
        InputError: If the config, the data or the folder cannot be used.
        DivergedError: If the loss stops being finite.
    """
    if isinstance(config, str | os.PathLike):
        config = load_config(config)
    checked = checked_config(config)
    folder = folder_for(checked, workdir)

    # Looking before locking lets a finished run be read from a folder that is not writable.
    if (earlier := earlier_record(folder, checked)) and folder.read_results():
        say(f"{folder.path} holds this run, already finished.")
        if changed := "; ".join(evaluation_differences(earlier.config, checked)):
            say(
                f"Its results are from other settings: {changed}. Delete results.json to redo them."
            )
        return Run(folder.path)

    check_usable(folder)
    job = Job.prepare(checked)
    with folder.locked():
        earlier = earlier_record(folder, checked)
        if earlier is not None:
            check_same_data(folder, earlier, job.record)
        folder.write_config(job.record.to_json(job.devices))
        say(
            f"Training {checked['name']}:{checked['scale']} in {folder.path}: "
            f"{job.num_parameters:,} parameters, {job.sampler.num_examples:,} examples, "
            f"on {job.devices}."
        )
        _evaluate_and_report(job, run_epochs(job, folder), folder)
    return Run(folder.path)


def _evaluate_and_report(job: Job, state: TrainState, folder: RunFolder) -> None:
    from ensmix.report.page import render_page  # Matplotlib would delay the first step.

    predictor = build.component(job.config, "predictor")
    splits = sorted(job.dataset.splits.keys() - {"train"})
    predictions = {split: job.predict(predictor, state, split) for split in splits}
    for split in splits:
        folder.write_predictions(split, predictions[split])

    history = folder.read_history()
    results = {split: summarise(predictions[split]) for split in splits}
    folder.write_report(render_page(job.record, results, predictions["test"], history))
    cost = {"parameters": job.num_parameters, "train_seconds": sum(r["seconds"] for r in history)}
    folder.write_results(results | {"cost": cost})
