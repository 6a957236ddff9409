"""A table's sheets of the probe's figures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ensmix.metrics.seeds import mean_and_spread
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet
from ensmix.report.tabulate import FURTHER_PROBES, PAPER_PROBES
from ensmix.studies.tabulate import data_notes, noise_note, spread_note

if TYPE_CHECKING:
    from ensmix.studies.row_runs import RowRuns

_SPLIT = Column("split", "split", "", is_context=True)
SHORT_NAMES = {"train": "tr", "test": "te", "neg": "ne"}


def by_metric(entries: Sequence["RowRuns"], title: str) -> Sheet:
    """Tabulates as the paper does: a column for each method, with the paper's beside it."""
    ours = {entry.label: _by_split(entry) for entry in entries}
    rows = []
    for metric in PAPER_PROBES:
        for split in dict.fromkeys(split for splits in ours.values() for split in splits):
            row: dict[str, Any] = {
                "metric": metric.heading,
                "split": _short_name(split),
                "spec": metric.spec,
                "better": metric.better,
            }
            for entry in entries:
                figures = ours[entry.label].get(split, {})
                paper = entry.experiment.paper.get("probe", {}).get(split, {})
                row[entry.label], row[f"{entry.label}_sd"] = map(figures.get, metric.fields)
                row[f"paper_{entry.label}"] = paper.get(metric.key)
            rows.append(row)
    methods = [column for label in ours for column in c.with_paper(Column(label, label))]
    return Sheet(title, [Column("metric", "metric", ""), _SPLIT, *methods], rows, _notes(entries))


def by_method(entries: Sequence["RowRuns"], title: str) -> Sheet:
    return Sheet(title, (_SPLIT, c.METHOD, c.SEEDS, *PAPER_PROBES), _rows(entries), _notes(entries))


def details(entries: Sequence["RowRuns"]) -> Sheet:
    columns, notes = (
        (_SPLIT, c.METHOD, *FURTHER_PROBES),
        [*spread_note(entries), noise_note(entries)],
    )
    return Sheet("Noise, diversity and detection", columns, _rows(entries), notes)


def _rows(entries: Sequence["RowRuns"]) -> list[dict[str, Any]]:
    ours = [(entry, _by_split(entry)) for entry in entries]
    return [
        {"split": _short_name(split), "method": entry.label, "seeds": len(entry.runs)}
        | splits[split]
        for split in dict.fromkeys(split for _, splits in ours for split in splits)
        for entry, splits in ours
        if split in splits
    ]


def _by_split(entry: "RowRuns") -> dict[str, dict[str, Any]]:
    """Averages each split's figures over the seeds. Counts are the same in all seeds."""
    seeds = [results["probe"] for results in entry.results if "probe" in results]
    found = {}
    for split, first in seeds[0].items() if seeds else ():
        measured = [key for key, value in first.items() if isinstance(value, float)]
        found[split] = first | mean_and_spread([{k: s[split][k] for k in measured} for s in seeds])
    return found


def _short_name(split: str) -> str:
    return SHORT_NAMES.get(split, split)


def _notes(entries: Sequence["RowRuns"]) -> list[str]:
    meanings = {"train": "the training split", "test": "the test split", "neg": "CIFAR-10-NEG"}
    first = next(filter(None, map(_by_split, entries)), {})
    splits = "; ".join(
        f"{_short_name(split)} is {figures['count']:,} examples of {meanings.get(split, split)}"
        + (f", and {figures['ood_count']:,} out of domain" if "ood_count" in figures else "")
        for split, figures in first.items()
    )
    return [*data_notes(entries, shift=False), f"{splits}.", *spread_note(entries)]
