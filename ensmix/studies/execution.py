"""Checks a table's plan, carries it out, and collects its runs."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

import jax

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset
from ensmix.core.errors import DivergedError, InputError
from ensmix.data.loading import load_dataset
from ensmix.evaluation.evaluate import add_missing, evaluate_as
from ensmix.io.attempts import remembering_failures
from ensmix.io.console import logger
from ensmix.runs.run import Run
from ensmix.runtime import processes
from ensmix.stored.results import are_of_other_tests
from ensmix.studies.plan import Step
from ensmix.studies.row_runs import RowRuns, by_version, read_to_report
from ensmix.studies.rows import LoadedRow, baselines_among
from ensmix.studies.table import Presentation
from ensmix.training.train import prepare, train_experiment


@dataclasses.dataclass(frozen=True)
class Failure:
    step: Step
    error: Exception
    has_results: bool = False
    """Whether the table can still show the figures that it had before."""

    def __str__(self) -> str:
        expected = isinstance(self.error, InputError | DivergedError)
        reason = str(self.error) if expected else f"{type(self.error).__name__}: {self.error}"
        return f"{self.step} failed: {reason.splitlines()[0]}"


@remembering_failures()
def carry_out(steps: Sequence[Step]) -> list[Failure]:
    """Checks all the data, then takes every step that it can."""
    failures = [Failure(step, error) for step, error in problems(steps)]
    for failure in failures:
        logger.error(f"{failure}")
    processes.check_same_everywhere(
        "other data or components", [str(failure.step) for failure in failures]
    )

    for number, step in enumerate(steps, 1):
        if any(failure.step is step for failure in failures):
            continue
        logger.info(f"[{number}/{len(steps)}] {step}: {step.action}")
        try:
            _take_step(step)
        except Exception as error:
            # Any other error may be this process's alone, which would leave them out of step.
            if processes.is_multiprocess() and not isinstance(error, DivergedError):
                raise
            failures.append(Failure(step, error, has_results=step.is_scored))
            logger.error(f"{failures[-1]}")
    return failures


def gather(
    rows: Sequence[LoadedRow],
    steps: Sequence[Step],
    presentation: Presentation,
    failures: Sequence[Failure] = (),
) -> tuple[list[RowRuns], list[Failure]]:
    """Returns the rows with their finished runs, and a failure for each step that is unfinished."""
    runs: dict[LoadedRow, list[Run]] = {row: [] for row in rows}
    missing = list(failures)
    lost = [failure.step for failure in failures if not failure.has_results]
    for step in (step for step in steps if all(step is not other for other in lost)):
        try:
            run = read_to_report(step.results.path)
            _check_same_data(run, runs[step.row], step)
            runs[step.row].append(run)
        except InputError as error:
            missing.append(Failure(step, error))
            logger.error(f"{missing[-1]}")

    baselines = baselines_among(rows, presentation)
    entries = (
        RowRuns(
            presentation.shown(row.label),
            runs[row],
            row.experiment,
            method=row.method,
            keys=[*row.changes],
            changes=row.changes,
            is_baseline=row in baselines,
        )
        for row in rows
    )
    return [part for entry in entries for part in by_version(entry)], missing


def _take_step(step: Step) -> None:
    if step.action in ("train", "resume", "rescore"):
        train_experiment(step.experiment, step.run, retrain=step.retrain)
    elif step.action == "evaluate" and step.evaluation:
        if step.run.read_results() is None:  # The row that was to train it has failed.
            train_experiment(step.experiment, step.run)
        evaluate_as(Run(step.run.path), step.experiment, step.evaluation)
    elif step.action == "complete":
        add_missing(Run(step.results.path), step.experiment)


def _check_same_data(run: Run, other_seeds: Sequence[Run], step: Step) -> None:
    seeds = [seed.checksums for seed in (run, *other_seeds)]
    # A seed that lacks its shift figures has no checksum for them.
    if any(len({seed[key] for seed in seeds} - {None}) > 1 for key in run.checksums):
        raise InputError(
            f"{step.results.path} is from other data than this row's first seed. "
            "Delete the runs that are out of date, or choose another --workdir."
        )


def problems(steps: Sequence[Step]) -> Iterator[tuple[Step, Exception]]:
    """Yields each step that cannot succeed, and why. A finished step does not need its data."""
    last_read: dict[str, Dataset] = {}  # Neighbouring rows share theirs.
    for row in dict.fromkeys(step.row for step in steps):
        own = [step for step in steps if step.row is row]
        try:
            dataset = _dataset(row.experiment, last_read)
        except Exception as error:  # A user's own row can raise anything.
            yield from ((step, error) for step in own if not step.is_scored)
            continue
        for step in own:
            try:
                _check(step, dataset)
            except Exception as error:
                yield step, error


def _dataset(experiment: Experiment, last_read: dict[str, Dataset]) -> Dataset:
    key = json.dumps([experiment.data.to_dict(), experiment.needs_validation])
    if key not in last_read:
        last_read.clear()
        with processes.all_or_none():
            source = experiment.data.make()
            last_read[key] = load_dataset(source, needs_validation=experiment.needs_validation)
    return last_read[key]


def _check(step: Step, dataset: Dataset) -> None:
    record, results = step.run.read_record(), step.results.read_results()
    if (record and record.dataset.checksum != dataset.info.checksum) or (
        results and are_of_other_tests(results, dataset)
    ):
        remedy = "Point data.dir to that data, or choose another --workdir."
        raise InputError(f"{step.run.path} was made from other data. {remedy}")
    if not step.is_scored:
        # Of all that compiling would trace, only the augmentations have more to refuse.
        setup, _ = prepare(step.experiment, step.run, dataset)
        state, examples = setup.trainer.abstract_state.augment, setup.abstract_examples
        jax.eval_shape(setup.trainer.augmented, state, jax.random.key(0), examples)
