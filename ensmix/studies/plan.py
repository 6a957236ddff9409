"""Which runs a table needs, and which of them a folder already holds."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ensmix.config import identity
from ensmix.config.experiment import Experiment
from ensmix.core.errors import InputError
from ensmix.runs.code import edited_classes, edited_in_training, sources_of
from ensmix.runs.folder import RunFolder
from ensmix.runs.workdir import (
    Action,
    folder_for,
    keep_original_defaults,
    next_action,
    with_old_defaults,
)
from ensmix.runtime.processes import on_lead
from ensmix.stored.record import RunRecord, modules_in
from ensmix.studies.rows import LoadedRow


@dataclasses.dataclass(frozen=True, kw_only=True)
class Step:
    """One seed of one row."""

    row: LoadedRow
    experiment: Experiment
    action: Action
    """What is left to do. With "evaluate", the run's weights are scored into `evaluation`."""
    run: RunFolder
    number: int
    """The run's number, from 0. It depends only on the rows and seeds, not on what is finished."""
    evaluation: str | None = None
    """The evaluation's name, if the run is shared with a row that scores it in another way."""
    retrain: bool = False
    """Whether what came from code that has since changed is to be made again."""

    @property
    def results(self) -> RunFolder:
        return self.run.evaluation(self.evaluation) if self.evaluation else self.run

    @property
    def is_scored(self) -> bool:
        return self.action in ("complete", "done")

    @property
    def old_code(self) -> list[str]:
        """The user's classes that have changed since the work that it will use was done."""
        if self.retrain or self.action == "train":
            return []
        if self.is_scored:
            return _edited_classes_in(self.results)
        return edited_in_training(record) if (record := self.run.read_record()) else []

    def __str__(self) -> str:
        return f"{self.row.label} ({self.experiment.name}), seed {self.experiment.seed}"


def plan(
    rows: Sequence[LoadedRow], seeds: int, workdir: Path, *, retrain: bool = False
) -> list[Step]:
    """Lists the steps seed by seed, so that a whole table exists as early as it can.

    A run anywhere directly in `workdir` is used if it is the same experiment, whatever its name.
    With `retrain`, one that older code trained is passed over, and left as it is.
    """
    seeded = [
        dataclasses.replace(row.experiment, seed=row.experiment.seed + offset)
        for offset in range(seeds)
        for row in rows
    ]
    known, numbers = _runs_in(workdir, seeded, retrain), dict[str, int]()
    steps = []
    for row, experiment in zip(itertools.cycle(rows), _keep_old_defaults(seeded, known)):
        key = _training(experiment)
        if key not in known:
            known[key] = _Known(_new_folder(experiment, workdir, known), None)
        number = numbers.setdefault(key, len(numbers))
        steps.append(_step(row, experiment, known[key], number, retrain))
    return steps


def share_of(steps: Sequence[Step], share: int, shares: int) -> list[Step]:
    """Deals the runs in turn to shares 1, 2, ... Rows that use one run stay together."""
    return [step for step in steps if step.number % shares == share - 1]


@dataclasses.dataclass
class _Known:
    folder: RunFolder
    scored_as: str | None
    """The fingerprint of the results that it has, or that an earlier step will give it."""
    record: RunRecord | None = None


def _keep_old_defaults(
    experiments: list[Experiment], known: Mapping[str, _Known]
) -> list[Experiment]:
    """If one run began under other defaults, all take those, so that their figures compare."""
    keys = [*map(_training, experiments)]
    records = {key: run.record for key, run in known.items() if run.record and key not in keys}
    for changed in {
        repr(r.changed_defaults): r.changed_defaults for r in records.values()
    }.values():
        begun = [with_old_defaults(experiment, changed) for experiment in experiments]
        for experiment, key, old in zip(experiments, keys, begun, strict=True):
            if (
                key not in known
                and keep_original_defaults(records.get(_training(old)), experiment) != experiment
            ):
                return begun
    return experiments


def _step(
    row: LoadedRow, experiment: Experiment, known: _Known, number: int, retrain: bool
) -> Step:
    scoring, run = _scoring(experiment), known.folder
    step = functools.partial(
        Step, row=row, experiment=experiment, run=run, number=number, retrain=retrain
    )
    if known.scored_as is None or known.scored_as == scoring:
        known.scored_as = scoring
        return step(action=_next_action(run, experiment, retrain))
    name = _finished_evaluation(run, experiment) or f"{experiment.name}-{scoring}"
    action = _next_action(run.evaluation(name), experiment, retrain)
    return step(action=action if action in ("complete", "done") else "evaluate", evaluation=name)


def _next_action(folder: RunFolder, experiment: Experiment, retrain: bool) -> Action:
    try:
        return next_action(folder, experiment, retrain=retrain)
    except InputError:  # A damaged file fails only its own row, when that is read.
        return "done"


def _edited_classes_in(folder: RunFolder) -> list[str]:
    return edited_classes(record) if (record := folder.read_record()) else []


def _training(experiment: Experiment) -> str:
    return identity.fingerprint(identity.training_keys(experiment))


def _scoring(experiment: Experiment) -> str:
    return identity.fingerprint(identity.evaluation_keys(experiment))


@on_lead
def _finished_evaluation(run: RunFolder, experiment: Experiment) -> str | None:
    """Finds an evaluation by its config, since a new key changes the fingerprint in its name."""
    for path in sorted(run.path.glob("evaluations/*/results.json")):
        if re.fullmatch(rf"{re.escape(experiment.name)}-[0-9a-f]{{8}}", name := path.parent.name):
            record = run.evaluation(name).read_record()
            if record and _scoring(Experiment.stored(record.config)) == _scoring(experiment):
                return name
    return None


@on_lead
def _runs_in(workdir: Path, wanted: Sequence[Experiment], retrain: bool) -> dict[str, _Known]:
    """Finds a run of each experiment. It prefers one of today's code, and then a finished one."""
    found: list[tuple[bool, bool, RunFolder, RunRecord]] = []
    for path in sorted(workdir.glob("*/config.json")):
        folder = RunFolder(path.parent)
        try:
            record, unfinished = folder.read_record(), folder.read_results() is None
        except InputError:
            continue  # It is not a run that can be used, and its name stays taken.
        if record is not None and not folder.is_export and _may_serve(record, wanted):
            found.append((bool(edited_in_training(record)), unfinished, folder, record))

    known: dict[str, _Known] = {}
    for is_old, unfinished, folder, record in sorted(found, key=lambda run: run[:2]):
        if not (is_old and retrain):
            scored_as = None if unfinished else _scoring(Experiment.stored(record.config))
            known.setdefault(
                _training(Experiment.stored(record.config)), _Known(folder, scored_as, record)
            )
    return known


def _may_serve(record: RunRecord, wanted: Sequence[Experiment]) -> bool:
    """Tells without importing a module that none of the `wanted` experiments names."""
    own = modules_in([experiment.to_dict() for experiment in wanted]) if record.modules else set()
    if record.modules <= own:
        return True
    trained: dict[str, Any] = record.config | {"predictor": {}}
    return modules_in(trained) <= own and _training(Experiment.stored(trained)) in map(
        _training, wanted
    )


@on_lead
def _new_folder(experiment: Experiment, workdir: Path, known: Mapping[str, _Known]) -> RunFolder:
    usual = RunFolder(workdir / folder_for(experiment, None).path.name)
    planned = [other.folder for other in known.values()]
    if usual in planned or any(usual.path.glob("[!.]*")):
        keys = identity.training_keys(experiment)
        ending = identity.fingerprint(keys | sources_of(keys))
        return RunFolder(usual.path.with_name(f"{usual.path.name}-{ending}"))
    return usual
