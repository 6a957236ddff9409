"""Sheets with a row for each experiment, and the notes on their data and their seeds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ensmix.metrics.seeds import mean_and_spread
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet
from ensmix.report.tabulate import (
    FLOOR_NOTE,
    ONE_SEED_NOTE,
    SUBSET_COLUMNS,
    WHY_MISSING,
    Results,
    figures_of,
    further_columns,
    lacks_shift,
    shift_notes,
    subset_figures,
)
from ensmix.stored.results import names_of_tests

if TYPE_CHECKING:
    from ensmix.studies.row_runs import RowRuns


def plain(entries: Sequence["RowRuns"], views: Sequence[str], title: str) -> Sheet:
    """Tabulates the figures that a paper would print, and no others."""
    columns = (c.DATA, c.METHOD, c.VIEW, c.SEEDS, *c.HEADLINE, *_further_columns(entries))
    return Sheet(title, columns, _rows(entries, views), data_notes(entries) + spread_note(entries))


def headline(entries: Sequence["RowRuns"], views: Sequence[str], title: str) -> Sheet:
    """Tabulates accuracy and ECE, clean and under shift, each beside the paper's value."""
    columns = (
        *(c.DATA, c.METHOD, c.VIEW, c.SEEDS),
        *(*c.with_paper(c.ACCURACY), *c.with_paper(c.ECE), c.ECE_INTERVAL, c.ECE_FLOOR, c.AURC),
        *(*c.with_paper(c.CORRUPTED_ACCURACY), *c.with_paper(c.CORRUPTED_ECE)),
        *_further_columns(entries),
    )
    notes = [*data_notes(entries), *spread_note(entries), noise_note(entries)]
    return Sheet(title, columns, _rows(entries, views), notes)


def with_costs(entries: Sequence["RowRuns"], title: str) -> Sheet:
    """Tabulates the ensemble's accuracy, NLL and ECE, clean and shifted, and its training time."""
    columns = (
        *(c.DATA, c.METHOD, c.SEEDS, c.ACCURACY, c.NLL, c.ECE, c.ECE_FLOOR, c.AURC),
        *(c.CORRUPTED_ACCURACY, c.CORRUPTED_NLL, c.CORRUPTED_ECE, c.MINUTES),
        *_further_columns(entries),
    )
    rows = [
        row | mean_and_spread([_minutes(run.results) for run in entry.runs])
        for entry, row in zip(entries, _rows(entries, ["ensemble"]), strict=True)
    ]
    return Sheet(title, columns, rows, [*data_notes(entries), *spread_note(entries)])


def details(entries: Sequence["RowRuns"], views: Sequence[str]) -> Sheet:
    columns = (
        *(c.DATA, c.METHOD, c.VIEW, c.NLL, c.BRIER, c.GAP, c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR),
        *(*c.ERRORS, c.AURC, c.CORRUPTED_NLL, *c.CORRUPTED_ECE_NOISE, *c.DIVERSITY),
    )
    notes = [*data_notes(entries), *spread_note(entries), noise_note(entries)]
    return Sheet("Other measures", columns, _rows(entries, views), notes)


def by_class(entries: Sequence["RowRuns"], title: str) -> Sheet:
    """Tabulates each class. A class with no test example has no row."""
    rows = []
    for entry in (entry for entry in entries if entry.runs):
        names = entry.runs[0].data.class_names
        paper = entry.experiment.paper.get("class_accuracy", ())
        for seeds in zip(*(results["test"]["classes"] for results in entry.results), strict=True):
            number = seeds[0]["class"]
            row = {"method": entry.label, "name": names[number], "seeds": len(seeds)}
            row |= {"count": seeds[0]["count"], "paper_accuracy": paper[number] if paper else None}
            rows.append(row | mean_and_spread([subset_figures(seed) for seed in seeds]))
    name = Column("name", "class", "", is_context=True)
    columns = (c.METHOD, name, c.SEEDS, c.COUNT, *c.with_paper(c.ACCURACY))
    notes = [*data_notes(entries, shift=False), *spread_note(entries), noise_note(entries)]
    return Sheet(title, (*columns, *SUBSET_COLUMNS), rows, notes)


def by_group(entries: Sequence["RowRuns"]) -> Sheet:
    """Tabulates each group of each test set. It has no rows if the data has no groups."""
    rows = []
    for entry in (entry for entry in entries if entry.runs):
        found: dict[tuple[str, str], list[Any]] = {}
        for run, results in zip(entry.runs, entry.results, strict=True):
            names = run.data.group_names
            for test_set in names_of_tests(results):
                for group in results[test_set].get("groups", ()):
                    found.setdefault((test_set, names[group["group"]]), []).append(group)
        rows += [
            {"data": entry.data, "set": test_set, "name": name, "method": entry.label}
            | {"count": seeds[0]["count"], "seeds": len(seeds)}
            | mean_and_spread([subset_figures(seed) for seed in seeds])
            for (test_set, name), seeds in found.items()
        ]
    name = Column("name", "group", "", is_context=True)
    columns = (c.DATA, c.TEST_SET, c.METHOD, name, c.SEEDS, c.COUNT, c.ACCURACY, *SUBSET_COLUMNS)
    return Sheet("Each group", columns, rows, [*spread_note(entries), noise_note(entries)])


def _further_columns(entries: Sequence["RowRuns"]) -> list[Column]:
    return further_columns(results for entry in entries for results in entry.results)


def _missing_seeds_note(entries: Sequence["RowRuns"]) -> list[str]:
    """Names the seeds without shift figures, since a row shows no mean over only some seeds."""
    lacking = [
        f"{entry.data} {entry.label} (seed{'s' * (len(seeds) > 1)} {', '.join(seeds)})"
        for entry in entries
        if (seeds := [str(r.experiment.seed) for r in entry.runs if lacks_shift(r.results)])
    ]
    return [f"cA and cE are missing for {', '.join(lacking)}, {WHY_MISSING}"] if lacking else []


def _minutes(results: Results) -> dict[str, float]:
    return {"minutes": results["cost"]["train_seconds"] / 60}


def _rows(entries: Sequence["RowRuns"], views: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"data": entry.data, "method": entry.label, "view": view, "seeds": len(entry.runs)}
        | mean_and_spread([figures_of(results, view) for results in entry.results])
        | {f"paper_{key}": value for key, value in entry.experiment.paper.get(view, {}).items()}
        for entry in entries
        for view in views
    ]


def data_notes(entries: Sequence["RowRuns"], *, shift: bool = True) -> list[str]:
    """Says what the rows were trained and scored on. Where they differ, it names the rows."""
    rows_of: dict[tuple[str, str], list[str]] = {}
    for entry in (entry for entry in entries if entry.runs):
        data, results = entry.runs[0].data, entry.runs[0].results
        counts = f"{data.counts['train']:,} training and {results['test']['count']:,} test"
        sizes: Results = results
        further = [f"{name} has {sizes[name]['count']:,}." for name in names_of_tests(results)[1:]]
        shifted = [results] if shift and entry.has_shift else []
        note = " ".join([f"{counts} examples.", *further, *shift_notes(shifted)])
        rows_of.setdefault((entry.data, note), []).append(entry.label)
    names = [data for data, _ in rows_of]
    notes = [
        f"{data} ({', '.join(labels)}): {note}" if names.count(data) > 1 else f"{data}: {note}"
        for (data, note), labels in rows_of.items()
    ]
    return notes + _missing_seeds_note(entries if shift else [])


def spread_note(entries: Sequence["RowRuns"]) -> list[str]:
    counts = _seed_counts(entries)
    if max(counts, default=1) == 1:
        return ["Each row is one seed."]
    seeds = " or ".join(map(str, counts))
    return [f"Each figure is the mean over {seeds} seeds, ± their standard deviation."]


def interval_note(entries: Sequence["RowRuns"]) -> str:
    """Says what the intervals allow for."""
    counts = _seed_counts(entries)
    if max(counts, default=1) == 1:
        return ONE_SEED_NOTE
    but = " In a row of one seed, it allows only for the examples." if 1 in counts else ""
    return f"An interval allows for the choice of both the seeds and the test examples.{but}"


def noise_note(entries: Sequence["RowRuns"]) -> str:
    return f"{interval_note(entries)} {FLOOR_NOTE}"


def _seed_counts(entries: Sequence["RowRuns"]) -> list[int]:
    return sorted({len(entry.runs) for entry in entries} - {0})
