"""One run, from its config to its report. `train_and_evaluate` has each of its stages."""

import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ensmix.config.experiment import Experiment
from ensmix.config.identity import evaluation_differences
from ensmix.config.loading import load_experiment
from ensmix.core.dataset import Dataset, checksum
from ensmix.core.errors import InputError
from ensmix.evaluation.evaluate import add_missing
from ensmix.evaluation.saving import render_pages, save_scores
from ensmix.evaluation.scoring import (
    ScoringPlan,
    check_predictor,
    fit_predictor,
    score,
    warn_of_missing,
    with_evaluators,
)
from ensmix.io.console import logger
from ensmix.io.paths import PathLike
from ensmix.runs import checkpoints
from ensmix.runs.code import current_code, edited_classes, resumed_code, set_aside
from ensmix.runs.folder import RunFolder, data_files
from ensmix.runs.run import Run, read_final_weights
from ensmix.runs.workdir import (
    check_same_data,
    check_usable,
    folder_for,
    keep_original_defaults,
    load_data,
    matching_record,
    next_action,
)
from ensmix.runtime.devices import start_devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.memory import explaining_exhaustion
from ensmix.runtime.processes import check_same_everywhere
from ensmix.stored import names
from ensmix.stored.record import RunRecord
from ensmix.training.folds import train_folds
from ensmix.training.hooks import hooks_of_a_run, restore_last_state
from ensmix.training.job import compile_job
from ensmix.training.loop import run_epochs
from ensmix.training.setup import Setup, build_setup, log_fewer_groups
from ensmix.training.warm_start import (
    check_start,
    first_state,
    normalised_as_the_start,
    shared_start,
)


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
    """Does whatever is left to do in `folder`."""
    begun = keep_original_defaults(folder.read_record(), experiment)
    match action := next_action(folder, begun, retrain=retrain):
        case "train" | "resume" | "rescore":
            return train_and_evaluate(begun, folder)
        case "retrain":
            # Only code that compiles may take the old run's place.
            unused = RunFolder(folder.path / "unused")
            compile_job(prepare(experiment, unused)[0])
            set_aside(folder)
            return train_and_evaluate(experiment, folder)
    verify_finished_run(run := Run(folder.path), begun)
    if action == "evaluate":
        changed = "; ".join(evaluation_differences(run.experiment, begun))
        logger.info(f"Its results are from other settings: {changed}. Use `evaluate` for these.")
    return add_missing(run, begun) if action == "complete" and not folder.is_export else run


def train_and_evaluate(
    experiment: Experiment, folder: RunFolder, dataset: Dataset | None = None
) -> Run:
    """Trains the epochs that are left, and scores the run, even if it has been scored before."""
    setup, plan = prepare(experiment, folder, dataset)
    job = compile_job(setup)
    setup = job.setup  # Any encoder now knows how to standardise its vectors.
    with folder.locked(), explaining_exhaustion():
        record, restored = _make_record(setup, folder), restore_last_state(setup, folder)
        # A finished run stays usable while it is scored again.
        is_trained = restored is not None and int(restored[0].step) == record.total_steps
        if not (is_rescored := is_trained and folder.holds(names.RESULTS)):
            _begin(setup, record, folder)
            _announce(setup, plan, folder)

        start_from = experiment.train.start_from
        if experiment.train.shared_epochs:
            train_experiment(shared_start(experiment, folder.start.read_record()), folder.start)
            start_from = str(folder.start.path)
        state, seconds = restored or (first_state(setup, start_from), 0.0)
        with hooks_of_a_run(setup, folder, int(state.step)) as hooks:
            state = run_epochs(job, state, hooks, seconds)
        model = setup.model(state)
        read_final_weights(folder, record, model.variables)  # Refuses an unreadable checkpoint.

        folds = folder.read_folds() if is_rescored else None
        if experiment.train.folds and folds is None:
            folds = train_folds(job, first_state(setup, start_from))
            folder.write({names.FOLDS: folds.as_arrays()})

        decoded = {} if setup.encoder else job.splits  # A predictor takes images, not vectors.
        splits = FittingSplits({**setup.dataset.splits, **decoded}, setup.inference, folds)
        predictor = fit_predictor(experiment, model, splits)
        epochs = (*folder.start.read_history(), *folder.read_history())
        scores = score(plan, predictor, sum(epoch["seconds"] for epoch in epochs), splits)
        save_scores(folder, record, scores, setup.dataset, predictor.state)
    warn_of_missing(plan)
    return Run(folder.path)


def prepare(
    experiment: Experiment, folder: RunFolder, dataset: Dataset | None = None
) -> tuple[Setup, ScoringPlan]:
    """Makes every check that needs no compiling, and writes nothing in the run's folder.

    `dataset` is the experiment's own data, if that is already loaded.
    """
    earlier, runtime = matching_record(folder, experiment), experiment.runtime
    check_usable(folder)
    devices = start_devices(runtime.devices, deterministic=runtime.deterministic)
    dataset = dataset or load_data(
        folder, experiment.data.make(), needs_validation=experiment.needs_validation
    )
    check_same_everywhere("other data", (dataset.info.checksum, dataset.info.counts))
    check_same_data(folder, earlier, dataset.info)
    dataset = normalised_as_the_start(dataset, experiment, earlier)
    encoder = folder.read_weights(names.ENCODER_WEIGHTS) if earlier else None
    setup = build_setup(experiment, dataset, devices, encoder and encoder.get("weights", {}))
    plan = with_evaluators(ScoringPlan(experiment, dataset, setup.inference), after_training=True)
    check_predictor(plan, setup.trainer.ensemble, setup.encoded_info)
    if not folder.holds(names.CHECKPOINTS):
        check_start(setup)
    return setup, plan


def verify_finished_run(run: Run, experiment: Experiment) -> None:
    """Checks a run's weights, tidies its folder, and writes its report again if that is gone.

    `experiment` is the run's own, but may say where the data now is.
    """
    folder = run.folder
    checkpoints.check_newest(folder.checkpoints)
    folder.tidy()
    if not folder.is_export and not folder.holds(names.REPORT):
        try:
            folder.write(render_pages(run, _data_for_report(run, experiment)))
        except InputError as error:  # The run is whole without it.
            logger.warning(f"Its report is missing, and cannot be written again. {error}")
    if edited := ", ".join(edited_classes(run.record)):
        logger.warning(
            f"The code of {edited} has changed since the run in {folder.path} was made, so its "
            "figures are from the old code. To train again, add `retrain=True`."
        )
    else:
        logger.info(f"{folder.path} holds this run, already finished.")


def _make_record(setup: Setup, folder: RunFolder) -> RunRecord:
    # Another run may have used the folder since this one was prepared.
    earlier, code = matching_record(folder, setup.experiment), current_code(setup.experiment)
    check_same_data(folder, earlier, setup.dataset.info)
    return RunRecord(
        config=setup.experiment.to_dict(),
        dataset=setup.dataset.info,
        num_outputs=setup.trainer.ensemble.num_outputs,
        total_steps=setup.trainer.total_steps,
        code=resumed_code(earlier, code) if earlier and folder.holds(names.CHECKPOINTS) else code,
        devices=setup.devices.describe(),
        changed_defaults=earlier.changed_defaults if earlier else {},
        migration_notes=earlier.migration_notes if earlier else (),
    )


def _begin(setup: Setup, record: RunRecord, folder: RunFolder) -> None:
    """Marks the folder as unfinished, and writes all that is known before training."""
    encoder = {names.ENCODER_WEIGHTS: setup.encoder.as_arrays()} if setup.encoder else {}
    folder.reopen()
    folder.write({names.CONFIG: record.to_json(), **data_files(setup.dataset), **encoder})


def _announce(setup: Setup, plan: ScoringPlan, folder: RunFolder) -> None:
    warn_of_missing(plan)
    logger.info(
        f"Training {setup.experiment.name}:{setup.experiment.scale} in {folder.path}: "
        f"{setup.num_parameters:,} parameters, {setup.sampler.num_examples:,} examples, "
        f"on {setup.devices}."
    )
    log_fewer_groups(setup.trainer, setup.sampler)


def _data_for_report(run: Run, experiment: Experiment) -> Dataset | None:
    """Only a run with safeguards has a review, of the very images that it was tested on."""
    if "safeguards" not in run.results:
        return None
    dataset = load_data(
        run.folder, experiment.data.make(), needs_validation=experiment.needs_validation
    )
    return dataset if checksum(dataset.splits["test"]) == run.results["data"]["checksum"] else None
