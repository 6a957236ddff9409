"""The sheets of a table, in each of its layouts, and the notes under them."""

import dataclasses
from collections.abc import Iterator, Sequence

from ensmix.report.sheet import Sheet
from ensmix.report.tabulate import ood_sheet
from ensmix.studies import probe_sheets
from ensmix.studies.differences import differences
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.table import Table
from ensmix.studies.tabulate import (
    by_class,
    by_group,
    details,
    headline,
    plain,
    spread_note,
    with_costs,
)


def sheets_of(
    table: Table, entries: Sequence[RowRuns], warnings: Sequence[str]
) -> dict[str, Sheet]:
    """Returns a table's sheets, by the names of their files. `warnings` are the first notes."""
    sheet = _main_sheet(table, entries)
    cited = _other_scale_note(entries) if table.layout not in ("plain", "costs") else []
    notes = [*warnings, *_code_notes(entries), *cited, *sheet.notes, *table.notes]
    if table.departures:
        departures = "; ".join(table.departures)
        notes.append(
            f"By default, the paper scale departs from the authors' code: {departures}. "
            "--config.preset=authors undoes those that are choices."
        )
    sheets = {"table": dataclasses.replace(sheet, notes=notes)}
    if any(entry.is_baseline for entry in entries):
        sheets["differences"] = differences(entries)
    if (ood := ood_sheet((entry.label, entry.results) for entry in entries)).rows:
        sheets["ood"] = dataclasses.replace(ood, notes=[*ood.notes, *spread_note(entries)])
    if (groups := by_group(entries)).rows:
        sheets["groups"] = groups
    probed = table.layout.startswith("probe")
    further = probe_sheets.details(entries) if probed else details(entries, table.views)
    return sheets | {"details": further}


def _main_sheet(table: Table, entries: Sequence[RowRuns]) -> Sheet:
    match table.layout:
        case "plain":
            return plain(entries, table.views, table.title)
        case "methods":
            return headline(entries, table.views, table.title)
        case "costs":
            return with_costs(entries, table.title)
        case "classes":
            return by_class(entries, table.title)
        case "probe_columns":
            return probe_sheets.by_metric(entries, table.title)
        case "probe_rows":
            return probe_sheets.by_method(entries, table.title)


def _other_scale_note(entries: Sequence[RowRuns]) -> list[str]:
    scales = sorted({e.experiment.scale for e in entries if e.experiment.paper} - {"paper"})
    note = (
        f"These runs are at the {' and '.join(scales)} scale. The paper's values are at another "
        "scale, with its own network, schedule and test sets, so compare trends and not levels."
    )
    return [note] if scales else []


def _code_notes(entries: Sequence[RowRuns]) -> Iterator[str]:
    if edited := dict.fromkeys(name for entry in entries for name in entry.edited):
        yield (
            f"The code of {', '.join(edited)} has changed since the rows marked as old code were "
            "made. To train them again, add --retrain to the command that trained them."
        )
    runs = [run for entry in entries for run in entry.runs]
    commits = sorted({run.record.code.ensmix_commit or "" for run in runs} - {""})
    if len(commits) > 1:
        yield f"The runs are from {len(commits)} states of ensmix's checkout, which runs.csv names."
