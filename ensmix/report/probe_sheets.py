"""Sheets of the probe's figures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ensmix.report import columns as c
from ensmix.report.seeds import mean_and_spread
from ensmix.report.sheet import Column, Sheet
from ensmix.report.tabulate import data_notes, noise_note, spread_note

if TYPE_CHECKING:
    from ensmix.report.entry import Entry

_SPLIT = Column("split", "split", "", is_context=True)
IN_THE_PAPER = (
    Column("accuracy", "avg acc", ".1%", better="higher"),
    Column("worst_accuracy", "worst acc", ".1%", better="higher"),
    Column("adversarial_accuracy", "adv acc", ".1%", better="higher"),
    Column("ood_accuracy", "ood acc", ".1%", better="higher"),
    Column("agreement", "agreement", ".1%"),
    Column("ood_agreement", "ood agreement", ".1%"),
    Column("nll", "data loss", ".3f", better="lower"),
    Column("mixup_loss", "mixup loss", ".3f", better="lower"),
    Column("ece", "ECE", ".1%", better="lower"),
    c.AURC,
)
_FURTHER = (
    c.COUNT,
    Column("ood_count", "out of domain", ",d"),
    Column("ece", "ECE's 95% interval", ".1%", is_range=True),
    Column("ece_floor", "ECE's floor", ".1%"),
    Column("disagreement", "disagreement", ".1%"),
    Column("ood_disagreement", "ood disagreement", ".1%"),
    Column("auroc", "AUROC", ".1%", better="higher"),
    Column("fpr95", "FPR95", ".1%", better="lower"),
    Column("epistemic_ood_accuracy", "extra class: ood acc", ".1%"),
    Column("epistemic_auroc", "extra class: AUROC", ".1%"),
    Column("epistemic_fpr95", "extra class: FPR95", ".1%"),
)
SHORT_NAMES = {"train": "tr", "test": "te", "neg": "ne"}


def one_run(results: Mapping[str, Any]) -> Sheet:
    """A row for each figure, and a column for each split."""
    probe = results["probe"]
    rows = [
        {"figure": column.heading} | {f"on_{split}": column.cell(probe[split]) for split in probe}
        for column in (*IN_THE_PAPER, *_FURTHER)
        if any(map(column.cell, probe.values()))
    ]
    columns = [Column("figure", "", ""), *(Column(f"on_{split}", split, "s") for split in probe)]
    return Sheet("Under attack, on mixed pairs and out of domain", columns, rows)


def by_metric(entries: Sequence["Entry"], title: str) -> Sheet:
    """As the paper lays it out: a column for each method, with the paper's beside it."""
    ours = {entry.label: _by_split(entry) for entry in entries}
    rows = []
    for metric in IN_THE_PAPER:
        for split in dict.fromkeys(split for splits in ours.values() for split in splits):
            row: dict[str, Any] = {
                "metric": metric.heading,
                "split": _short(split),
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


def by_method(entries: Sequence["Entry"], title: str) -> Sheet:
    return Sheet(title, (_SPLIT, c.METHOD, c.SEEDS, *IN_THE_PAPER), _rows(entries), _notes(entries))


def details(entries: Sequence["Entry"]) -> Sheet:
    columns, notes = (_SPLIT, c.METHOD, *_FURTHER), [*spread_note(entries), noise_note(entries)]
    return Sheet("Noise, diversity and detection", columns, _rows(entries), notes)


def _rows(entries: Sequence["Entry"]) -> list[dict[str, Any]]:
    ours = [(entry, _by_split(entry)) for entry in entries]
    return [
        {"split": _short(split), "method": entry.label, "seeds": len(entry.runs)} | splits[split]
        for split in dict.fromkeys(split for _, splits in ours for split in splits)
        for entry, splits in ours
        if split in splits
    ]


def _by_split(entry: "Entry") -> dict[str, dict[str, Any]]:
    """Over the seeds. Counts are the same in all of them."""
    seeds = [results["probe"] for results in entry.results if "probe" in results]
    found = {}
    for split, first in seeds[0].items() if seeds else ():
        measured = [key for key, value in first.items() if isinstance(value, float)]
        found[split] = first | mean_and_spread([{k: s[split][k] for k in measured} for s in seeds])
    return found


def _short(split: str) -> str:
    return SHORT_NAMES.get(split, split)


def _notes(entries: Sequence["Entry"]) -> list[str]:
    meanings = {"train": "the training split", "test": "the test split", "neg": "CIFAR-10-NEG"}
    first = next(filter(None, map(_by_split, entries)), {})
    splits = "; ".join(
        f"{_short(split)} is {figures['count']:,} examples of {meanings.get(split, split)}"
        + (f", and {figures['ood_count']:,} out of domain" if "ood_count" in figures else "")
        for split, figures in first.items()
    )
    return [*data_notes(entries, shift=False), f"{splits}.", *spread_note(entries)]
