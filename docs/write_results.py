"""Add the runs of some tables to results/TABLE.csv, and write the docs' tables from those.

Each argument is a folder that `ensmix reproduce TABLE --scale fitted` wrote. A seed that is already
in the file is replaced, and the others stay, so a table can be built up on several machines.
"""

import csv
import dataclasses
import functools
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ensmix
from ensmix.report import columns as c
from ensmix.report.probe_sheets import IN_THE_PAPER, SHORT_NAMES
from ensmix.report.seeds import mean_and_spread
from ensmix.report.sheet import Column, Sheet
from ensmix.tables import TABLES

Record = dict[str, Any]

FOLDER = Path(__file__).with_name("results")
PAGES = (FOLDER.with_name("results.md"), FOLDER.with_name("papers.md"))
_SCALE = "fitted"
_KEY, _TEXT = ("data", "method", "seed"), ("experiment", "ensmix_commit")
_SECONDS = "train_seconds"
_TABLE = re.compile(r"<!-- results/([\w-]+)\.csv -->\n(\|.*\n)*")
_OF_A_VIEW = (
    *(*c.with_paper(c.ACCURACY), c.NLL, *c.with_paper(c.ECE), Column(c.GAP.key, "gap", "+.2%")),
    *(*c.with_paper(c.CORRUPTED_ACCURACY), *c.with_paper(c.CORRUPTED_ECE)),
)


def read(name: str) -> list[Record]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [*csv.DictReader(file)]


def add(folder: Path) -> None:
    if (name := folder.name.removesuffix(f"-{_SCALE}")) not in TABLES or name == folder.name:
        sys.exit(f"{folder} is not named TABLE-{_SCALE}, after one of {', '.join(TABLES)}.")
    path = FOLDER / f"{name}.csv"
    found = [
        *(read(name) if path.exists() else ()),
        *(_kept(name, r) for r in ensmix.load_records(folder)),
    ]
    labels = [row.label for row in TABLES[name].rows]
    records = {(r["data"], labels.index(r["method"]), int(r["seed"])): r for r in found}
    fields = [*dict.fromkeys(field for record in records.values() for field in record)]
    FOLDER.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.DictWriter(file, fields, lineterminator="\n")).writeheader()
        writer.writerows(records[key] for key in sorted(records))


def _kept(name: str, record: Record) -> Record:
    if TABLES[name].layout == "classes":
        run = ensmix.Run(record["folder"])
        for label, found in zip(run.class_names, run.results["test"]["classes"], strict=True):
            record |= {f"class_{label}_{v}": found[v]["accuracy"] for v in TABLES[name].views}
    if TABLES[name].layout != "costs":  # Only those runs must have the machine to themselves.
        del record[_SECONDS]
    figures = {k: f"{v:.5g}" for k, v in record.items() if isinstance(v, float) and "." not in k}
    if TABLES[name].layout == "plain":
        figures = {k: v for k, v in figures.items() if k.startswith("validation_")}
    return {key: record[key] for key in (*_KEY, *_TEXT)} | figures


def with_tables(text: str) -> str:
    return _TABLE.sub(lambda found: _markdown(found[1]), text)


def _markdown(name: str) -> str:
    table = TABLES[name]
    methods = [
        _Method.of(name, [*seeds])
        for _, seeds in itertools.groupby(read(name), lambda r: (r["data"], r["method"]))
    ]
    layouts = {"classes": _by_class, "costs": _against_the_first, "plain": _validated}
    layouts |= {"probe_columns": _probed, "probe_rows": _probed}
    sheet = layouts.get(table.layout, functools.partial(_by_view, views=table.views))(methods)
    filled = [column for column in sheet.columns if any(map(column.cell, sheet.rows))]
    sheet = dataclasses.replace(sheet, offered=filled)
    rule = ["---:" if column.spec else "---" for column in sheet.columns]
    lines = (f"| {' | '.join(cells)} |\n" for cells in (sheet.headings, rule, *sheet.cells))
    return f"<!-- results/{name}.csv -->\n{''.join(lines)}"


@dataclasses.dataclass(frozen=True)
class _Method:
    names: Record
    by_seed: dict[str, dict[str, float]]
    paper: Record

    @classmethod
    def of(cls, table: str, seeds: Sequence[Record]) -> "_Method":
        first = seeds[0]
        is_a_papers = not any(row.changes for row in TABLES[table].rows)
        paper = ensmix.load_config(first["experiment"]).to_dict()["paper"] if is_a_papers else {}
        by_seed = {
            seed["seed"]: {k: float(v) for k, v in seed.items() if v and k not in (*_KEY, *_TEXT)}
            for seed in seeds
        }
        names = {"data": first["data"], "method": first["method"], "seeds": len(seeds)}
        return cls(names, by_seed, paper)

    @property
    def figures(self) -> dict[str, float]:
        """The mean over seeds, and the spread."""
        return mean_and_spread([*self.by_seed.values()])

    def minus(self, other: "_Method") -> dict[str, float]:
        """Seed by seed, over the seeds that both have."""
        pairs = [(self.by_seed[s], other.by_seed[s]) for s in self.by_seed if s in other.by_seed]
        return mean_and_spread([{f"minus_{k}": a[k] - b[k] for k in a if k in b} for a, b in pairs])

    def row(self, prefix: str, paper: Record) -> Record:
        own = {k.removeprefix(prefix): v for k, v in self.figures.items() if k.startswith(prefix)}
        return self.names | own | {f"paper_{key}": paper[key] for key in paper if key in own}


def _by_view(methods: Sequence[_Method], views: Sequence[str]) -> Sheet:
    rows = [
        {"view": view if len(views) > 1 else None}
        | method.row("" if view == "ensemble" else f"{view}_", method.paper.get(view, {}))
        for method in methods
        for view in views
    ]
    return Sheet("", (c.DATA, c.METHOD, c.VIEW, c.SEEDS, *_OF_A_VIEW), rows)


def _against_the_first(methods: Sequence[_Method]) -> Sheet:
    """The first method of each data set is its control."""
    controls = {method.names["data"]: method for method in reversed(methods)}
    rows = [
        method.row("", {})
        | {c.MINUTES.key: method.figures[_SECONDS] / 60}
        | ({} if method in controls.values() else method.minus(controls[method.names["data"]]))
        for method in methods
    ]
    columns = (
        *(c.DATA, c.METHOD, c.SEEDS, c.MINUTES),
        *(c.ACCURACY, Column("minus_accuracy", "Δ", "+.2%")),
        *(c.NLL, Column("minus_nll", "Δ", "+.3f"), c.ECE, c.CORRUPTED_ACCURACY),
        *(c.CORRUPTED_NLL, Column("minus_corrupted_nll", "Δ", "+.3f"), c.CORRUPTED_ECE),
    )
    return Sheet("", columns, rows)


def _validated(methods: Sequence[_Method]) -> Sheet:
    rows = [method.row("validation_", {}) for method in methods]
    return Sheet("", (c.METHOD, c.ACCURACY, c.NLL, c.ECE), rows)


def _probed(methods: Sequence[_Method]) -> Sheet:
    """The paper's figures get rows of their own, since beside ours they would not fit a page."""

    def rows(method: _Method, split: str) -> Iterator[Record]:
        yield method.row(f"probe_{split}_", {})
        if paper := method.paper.get("probe", {}).get(split):
            yield paper | {"method": f"*{method.names['method']}, in the paper*"}

    found = [
        {"split": short} | row
        for split, short in SHORT_NAMES.items()
        if split != "train"
        for method in methods
        for row in rows(method, split)
    ]
    figures = (column for column in IN_THE_PAPER if column != c.AURC)
    return Sheet("", (Column("split", "split", ""), c.METHOD, c.SEEDS, *figures), found)


def _by_class(methods: Sequence[_Method]) -> Sheet:
    (method,) = methods

    def rows() -> Iterator[Record]:
        names = [
            found[1] for k in method.figures if (found := re.fullmatch(r"class_(.*)_ensemble", k))
        ]
        for name, paper in zip(names, method.paper["class_accuracy"], strict=True):
            yield {"class": name} | method.row(f"class_{name}_", {"individual": paper})

    members = c.with_paper(Column("individual", "members' accuracy", ".1%"))
    ensemble = Column("ensemble", "the ensemble's accuracy", ".1%")
    return Sheet("", (Column("class", "class", ""), c.SEEDS, *members, ensemble), [*rows()])


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        add(Path(argument))
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), encoding="utf-8")
