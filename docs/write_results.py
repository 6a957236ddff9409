"""Add the runs of some tables to results/TABLE.csv, and write the docs' tables from those files.

Each argument is a folder that `ensmix reproduce TABLE --scale fitted` wrote. A seed that is already
in the file is replaced, and the others stay, so a table can be built up on several machines.
"""

import csv
import dataclasses
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flax.traverse_util import flatten_dict

import ensmix
from ensmix.metrics.seeds import mean_and_spread
from ensmix.report.columns import METHOD, NLL, SEEDS
from ensmix.report.sheet import Column, Sheet
from ensmix.studies.shipped import TABLES

Record = dict[str, Any]

FOLDER = Path(__file__).with_name("results")
PAGES = (FOLDER.with_name("results.md"), FOLDER.with_name("papers.md"))
_SCALE = "fitted"
_KEY, _TEXT = ("data", "method", "seed"), ("experiment", "ensmix_commit")
_TABLE = re.compile(r"<!-- results/([\w-]+)\.csv -->\n(\|.*\n)*")
_FOR_TUNING = ("validation_", "corrupted_")  # A trial corrupts only validation images.
_WITH_SPREAD = ("accuracy_sd", "ece_sd", "probe_test_accuracy_sd")


@dataclasses.dataclass(frozen=True)
class _Excerpt:
    """Says which part of a file a page shows."""

    columns: Sequence[Column]
    left_out: Sequence[str] = ()


def _percentages(**headings: str) -> list[Column]:
    def spec(key: str) -> str:
        if key.startswith("paper_ensemble"):  # The calibration paper prints two decimals.
            return ".2%"
        return "+.1%" if key.endswith("gap") else ".1%"

    return [Column(key, heading, spec(key)) for key, heading in headings.items()]


_CALIBRATION = _Excerpt(
    _percentages(
        accuracy="accuracy",
        paper_ensemble_accuracy="paper's accuracy",
        ece="ECE",
        paper_ensemble_ece="paper's ECE",
        confidence_gap="gap",
        corrupted_accuracy="cA",
        corrupted_ece="cE",
        cifar100_ece="CIFAR-100 ECE",
    )
)
_EXCERPTS = {
    "calibration-1": _CALIBRATION,
    "calibration-2": _CALIBRATION,
    "calibration-4": dataclasses.replace(_CALIBRATION, left_out=("Mixup0.2", "CAMixup0.2")),
    "view-2": _Excerpt(
        _percentages(
            probe_test_accuracy="accuracy",
            paper_probe_test_accuracy="paper's accuracy",
            probe_test_adversarial_accuracy="under attack",
            paper_probe_test_adversarial_accuracy="paper's, under attack",
            probe_neg_accuracy="on NEG",
            paper_probe_neg_accuracy="paper's, on NEG",
        ),
        left_out=("MIMO", "MC-dropout", "Soup", "Soup of unrelated networks"),
    ),
    "consistency": _Excerpt(
        [
            *_percentages(accuracy="accuracy"),
            NLL,
            *_percentages(ece="ECE", corrupted_accuracy="cA"),
            Column("corrupted_nll", "cNLL", ".3f"),
        ]
    ),
    "equal-time": _Excerpt(
        [
            *_percentages(accuracy="accuracy"),
            NLL,
            *_percentages(
                ece="ECE",
                corrupted_accuracy="cA",
                corrupted_ece="cE",
                cifar100_accuracy="CIFAR-100 accuracy",
            ),
        ],
        left_out=("multi-view, Mixup, EMA, temperature", "multi-view, CutMix, temperature"),
    ),
}


def read(name: str) -> list[Record]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [*csv.DictReader(file)]


def add(folder: Path) -> None:
    if (name := folder.name.removesuffix(f"-{_SCALE}")) not in TABLES or name == folder.name:
        sys.exit(f"{folder} is not named TABLE-{_SCALE}, after one of {', '.join(TABLES)}.")
    path = FOLDER / f"{name}.csv"
    found = [
        *(read(name) if path.exists() else ()),
        *(_fields_to_keep(name, record) for record in ensmix.load_records(folder)),
    ]
    labels = [row.label for row in TABLES[name].rows]
    records = {(r["data"], labels.index(r["method"]), int(r["seed"])): r for r in found}
    fields = [*dict.fromkeys(field for record in records.values() for field in record)]
    FOLDER.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.DictWriter(file, fields, lineterminator="\n")).writeheader()
        writer.writerows(records[key] for key in sorted(records))


def with_tables(text: str) -> str:
    return _TABLE.sub(lambda found: _markdown(found[1]), text)


def _fields_to_keep(name: str, record: Record) -> Record:
    if TABLES[name].layout == "classes":
        run = ensmix.Run(record["folder"])
        for label, found in zip(run.class_names, run.results["test"]["classes"], strict=True):
            record |= {f"class_{label}_{v}": found[v]["accuracy"] for v in TABLES[name].views}
    if TABLES[name].layout != "costs":  # Only those runs must have the machine to themselves.
        del record["train_seconds"]
    figures = {k: f"{v:.5g}" for k, v in record.items() if isinstance(v, float) and "." not in k}
    if TABLES[name].layout == "plain":
        figures = {k: v for k, v in figures.items() if k.startswith(_FOR_TUNING)}
    return {key: record[key] for key in (*_KEY, *_TEXT)} | figures


def _markdown(name: str) -> str:
    excerpt, records = _EXCERPTS[name], read(name)
    methods = dict.fromkeys(r["method"] for r in records if r["method"] not in excerpt.left_out)
    rows = [_row([r for r in records if r["method"] == method]) for method in methods]
    sheet = Sheet("", (METHOD, SEEDS, *excerpt.columns), rows)
    rule = ["---:" if column.spec else "---" for column in sheet.columns]
    lines = (f"| {' | '.join(cells)} |\n" for cells in (sheet.headings, rule, *sheet.cells))
    return f"<!-- results/{name}.csv -->\n{''.join(lines)}"


def _row(runs: Sequence[Record]) -> Record:
    """Gives a method's means on CIFAR-10. Those on CIFAR-100 and the paper's get a prefix."""
    ten, hundred = ([r for r in runs if r["data"] == data] for data in ("cifar10", "cifar100"))
    paper = ensmix.load_config(ten[0]["experiment"]).to_dict()["paper"]
    return {
        "method": ten[0]["method"],
        "seeds": len(ten),
        **_means(ten),
        **flatten_dict({"cifar100": _means(hundred), "paper": paper}, sep="_"),
    }


def _means(runs: Sequence[Record]) -> dict[str, float]:
    seeds = [{k: float(v) for k, v in r.items() if v and k not in (*_KEY, *_TEXT)} for r in runs]
    found = mean_and_spread(seeds)
    return {k: v for k, v in found.items() if k in _WITH_SPREAD or not k.endswith("_sd")}


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        add(Path(argument))
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), encoding="utf-8")
