"""A table's rows, from a shipped table, a file of the user's own, or a sweep."""

import dataclasses
import fnmatch
import itertools
import math
import re
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from ensmix.config import identity
from ensmix.config.experiment import Experiment
from ensmix.config.loading import (
    add_folder_to_path,
    explaining_errors_in,
    load_experiment,
    split_scale,
)
from ensmix.core.errors import InputError, nearest, some_of
from ensmix.studies.shipped import TABLES
from ensmix.studies.table import Presentation, Table, TableRow

_EXAMPLE = 'TABLE = ensmix.Table(title="...", rows=[ensmix.TableRow("label", "file.py"), ...])'
MOST_ROWS = 500
_VALUE = r"\[[^][]*\]|\([^()]*\)|[^][(),]+"  # A list in brackets, or text without a comma.


@dataclasses.dataclass(frozen=True, eq=False)
class LoadedRow:
    label: str
    experiment: Experiment
    """The experiment of the row's first seed."""
    method: str
    """The name of its file."""
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The row's changes to that file's config."""


def table_named(name: str) -> Table:
    """Returns a table that ships, or reads a file of the user's own."""
    if name in TABLES:
        return TABLES[name]
    if (path := Path(name).expanduser()).is_file():
        return read_table(path)
    guess = nearest(name, [*TABLES, *map(str, path.parent.glob("*.py"))])
    raise InputError(
        f"Unknown table {name!r}. Did you mean {guess!r}? "
        f"The tables are {', '.join(TABLES)}, or a file of your own."
    )


def rows_of(
    table: Table,
    scale: str | None,
    overrides: Mapping[str, Any],
    patterns: Sequence[str],
    added: Sequence[str],
) -> list[LoadedRow]:
    """Loads the table's rows that match any of `patterns`, then the user's own."""

    def loaded(file: str, changes: Mapping[str, Any]) -> Experiment:
        experiment = load_experiment(file, {**changes, **overrides}, default_scale=scale)
        return dataclasses.replace(experiment, paper={}) if changes else experiment

    chosen = [row for pattern in patterns for row in _matching_rows(table, pattern)]
    rows = [
        LoadedRow(
            row.label, loaded(row.experiment, row.changes), name_of(row.experiment), row.changes
        )
        for row in table.rows
        if row in chosen or not patterns
    ]
    for file in added:
        own = loaded(file, {})
        if own.name in [row.label for row in rows]:
            raise InputError(f"Two rows are called {own.name}. Rename one of their files.")
        rows.append(LoadedRow(own.name, own, name_of(file)))
    return rows


def name_of(experiment: str) -> str:
    """Returns the stem of `FILE[:SCALE]` or, for a run's config, the name of the run's folder."""
    path = Path(split_scale(experiment)[0])
    return path.absolute().parent.name if path.name == "config.json" else path.stem


def check_distinct(rows: Sequence[LoadedRow]) -> None:
    """Rows of one experiment would share their runs, and seem to show that nothing matters."""
    first: dict[str, LoadedRow] = {}
    for row in rows:
        other = first.setdefault(identity.fingerprint(identity.deciding_keys(row.experiment)), row)
        if other is not row:
            raise InputError(
                f"The rows {other.label!r} and {row.label!r} are the same experiment: they differ "
                "at most in paths, devices or logging. Leave one out, or change another key."
            )


def baselines_among(rows: Sequence[LoadedRow], presentation: Presentation) -> list[LoadedRow]:
    """Finds the row that `--baseline` names, or one for each data set and each swept value."""
    if (name := presentation.baseline) is None:
        return []
    by_label = [row for row in rows if name in (row.label, presentation.shown(row.label))]
    by_file = [row for row in rows if row.method == name_of(name)]
    found = by_label or by_file or [row for row in rows if row.experiment.name == name]
    labels = [row.label for row in found or rows]
    if not found:
        raise InputError(
            f"--baseline {name} matches no row. Did you mean {nearest(name, labels)!r}? "
            f"The rows are {some_of(labels, 10)}."
        )
    keys = {tuple(row.changes) for row in found}
    places = {repr([row.experiment.data.name, row.changes]) for row in found}
    if len(keys) > 1 or len(places) < len(found) or 1 < len(found) == len(rows):
        raise InputError(f"--baseline {name} matches several rows. Give one of {some_of(labels)}.")
    return found


def _matching_rows(table: Table, pattern: str) -> list[TableRow]:
    def answers_to(row: TableRow) -> tuple[str, ...]:
        name = name_of(row.experiment)
        return name, name.partition("_")[0], row.label

    found = [r for r in table.rows if pattern == r.label or fnmatch.filter(answers_to(r), pattern)]
    if not found:
        experiments = dict.fromkeys(name_of(row.experiment) for row in table.rows)
        raise InputError(
            f"--rows {pattern} matches no row. Give a data set, a method or a pattern for: "
            f"{', '.join(experiments)}."
        )
    return found


def read_table(path: Path) -> Table:
    """Reads a table file. Its rows' experiment files are looked for beside it first."""
    add_folder_to_path(path)
    with explaining_errors_in(path):
        given = runpy.run_path(str(path)).get("TABLE")
    if not isinstance(given, Table):
        raise InputError(f"{path} is no table file. Give it {_EXAMPLE}.")
    try:
        table = pydantic.TypeAdapter(Table).validate_python(dataclasses.asdict(given))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"In {path}, TABLE.{where} cannot be {problem['input']!r}. {problem['msg']}."
        ) from error

    labels = [row.label for row in table.rows]
    if not labels or not table.views:
        raise InputError(f"The table in {path} has no rows, or no views. Write {_EXAMPLE}.")
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(f"Two rows in {path} are called {label!r}. Give each its own label.")
    for key in (key for key in table.swept if all(key not in row.changes for row in table.rows)):
        raise InputError(f"In {path}, no row changes the swept key {key}. Remove or correct it.")
    return dataclasses.replace(table, rows=[_resolve_beside(path, row) for row in table.rows])


def _resolve_beside(path: Path, row: TableRow) -> TableRow:
    if not (path.parent / split_scale(row.experiment)[0]).is_file():
        return row
    return dataclasses.replace(row, experiment=str(path.parent / row.experiment))


def sweep_table(experiments: Sequence[str], over: Sequence[str]) -> Table:
    """Makes the table of a sweep. `over` is as it is typed: `KEY=A,B` for each key."""
    values: dict[str, list[str]] = {}
    for key, choices in map(_parse_over, over):
        if values.setdefault(key, choices) is not choices:
            raise InputError(f"--over has {key} twice. Give all its values at once, as A,B,C.")
    if (count := len(experiments) * math.prod(map(len, values.values()))) > MOST_ROWS:
        raise InputError(f"The sweep has {count:,} rows, and the limit is {MOST_ROWS:,}. Split it.")

    names = [name_of(experiment) for experiment in experiments]
    if len(set(names)) < len(names):
        names = list(experiments)
    rows = []
    for (name, experiment), *chosen in itertools.product(
        zip(names, experiments, strict=True), *values.values()
    ):
        changes = dict(zip(values, chosen, strict=True))
        words = [f"{key}={value}" for key, value in changes.items()]
        label = " ".join(words if words and len(names) == 1 else [name, *words])
        rows.append(TableRow(label, experiment, changes))
    title = ", ".join(names) + (f", over {' and '.join(values)}" if values else "")
    return Table(title=title, rows=rows, swept=[*values])


def sweep_name(table: Table) -> str:
    """Names a sweep's folder after its experiments and keys, so that sweeps stay apart."""
    names = dict.fromkeys(name_of(row.experiment) for row in table.rows)
    words = [
        "sweep",
        *names,
        *(key.removesuffix(".name").rpartition(".")[2] for key in table.swept),
    ]
    return re.sub(r"[^\w-]+", "_", "-".join(words))[:120]


def _parse_over(text: str) -> tuple[str, list[str]]:
    key, _, given = text.partition("=")
    key, given = key.removeprefix("config.").strip(), re.sub(r"\s*,\s*", ",", given.strip())
    if not key or not re.fullmatch(f"({_VALUE})(,({_VALUE}))*", given):
        raise InputError(
            f"--over is {text}. Give KEY=A,B, as in ensemble.size=2,4. A value that is itself a "
            "list goes in brackets, as in 'network.widths=[16,32],[32,64]'."
        )
    if key == "seed":
        raise InputError("Seeds are averaged within each row. Give --seeds N, not --over seed.")
    return key, re.findall(_VALUE, given)
