"""Carries out a table's plan, and writes the table beside the paper's values."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from ensmix import build
from ensmix.comparison import other_scale_note, read_outcome
from ensmix.console import say
from ensmix.errors import DivergedError, InputError
from ensmix.evaluation import evaluate_as
from ensmix.plan import Row, Step
from ensmix.report import tabulate
from ensmix.report.gallery import gallery
from ensmix.report.outcome import Entry, Outcome
from ensmix.report.sheet import Sheet
from ensmix.report.study import check_free, write_study
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import keep_freed_memory
from ensmix.scoring import corrupted_sets
from ensmix.tables import Table
from ensmix.training import train


@dataclasses.dataclass(frozen=True)
class Failure:
    step: Step
    error: Exception

    def __str__(self) -> str:
        expected = isinstance(self.error, InputError | DivergedError)
        reason = str(self.error) if expected else f"{type(self.error).__name__}: {self.error}"
        return f"{self.step} failed: {reason.splitlines()[0]}"


def reproduce(
    table: Table, rows: Sequence[Row], steps: Sequence[Step], out: Path, notes: Sequence[str] = ()
) -> tuple[Sheet, list[Failure]]:
    """Checks all the data, then takes every step that it can, and writes the table into `out`."""
    check_free(out)
    keep_freed_memory()
    failures = _check_data([step for step in steps if step.action != "done"])
    for failure in failures:
        say(f"error: {failure}")

    outcomes: list[tuple[Row, Outcome]] = []
    for number, step in enumerate(steps, 1):
        if any(failure.step is step for failure in failures):
            continue
        say(f"[{number}/{len(steps)}] {step}: {step.action}")
        try:
            outcomes.append((step.row, _take(step)))
        except Exception as error:  # A user's own row can raise anything.
            failures.append(Failure(step, error))
            say(f"error: {failures[-1]}")

    entries = [Entry(r.label, r.config, [o for of, o in outcomes if of is r]) for r in rows]
    sheet = _sheet(table, entries, [*map(str, failures), *notes])
    if outcomes:
        details = tabulate.details(entries, table.views)
        write_study(out, sheet, details, gallery(entries, table.overlays))
    return sheet, failures


def _check_data(steps: Sequence[Step]) -> list[Failure]:
    """Reads each data set once, so that a missing file is reported now and not days later."""
    errors: dict[str, InputError | None] = {}
    failures = []
    for step in steps:
        key = json.dumps([step.config["data"], step.config["shift"]])
        if key not in errors:
            errors[key] = _data_error(step.config)
        if (error := errors[key]) is not None:
            failures.append(Failure(step, error))
    return failures


def _data_error(config: Mapping[str, Any]) -> InputError | None:
    try:
        dataset = build.dataset(config, Devices.first())
        corrupted_sets(config, dataset.info, dataset.splits["test"])
    except InputError as error:
        return error
    return None


def _take(step: Step) -> Outcome:
    if step.action in ("train", "resume"):
        train(step.config, step.run.path)
        jax.clear_caches()  # Or every row's programs would stay in memory.
    elif step.action == "evaluate" and step.evaluation:
        evaluate_as(step.run, step.config, step.evaluation)
    return read_outcome(step.results)


def _sheet(table: Table, entries: Sequence[Entry], notes: Sequence[str]) -> Sheet:
    if table.layout == "classes":
        sheet = tabulate.by_class(entries, table.title)
    else:
        sheet = tabulate.headline(entries, table.views, table.title)
    notes = [*notes, *other_scale_note(entries), *sheet.notes, *table.notes]
    if table.departures:
        departures = "; ".join(table.departures)
        notes.append(f"The paper scale departs from the authors' code: {departures}.")
    return dataclasses.replace(sheet, notes=notes)
