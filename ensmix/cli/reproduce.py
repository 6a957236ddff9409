"""Run every row of a paper's table, and write it beside the paper's values."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from ensmix.console import say
from ensmix.errors import InputError
from ensmix.report import formats
from ensmix.report.sheet import Column, Sheet
from ensmix.tables import TABLES, table_named

_PLAN = [Column(key, key, "") for key in ("action", "experiment", "seed", "folder", "row")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help=f"one of {', '.join(TABLES)}")
    parser.add_argument(
        "--scale", default="paper", help="paper (the default), cpu, fitted or smoke"
    )
    parser.add_argument(
        "--seeds", type=int, default=3, metavar="N", help="for each row (default: 3)"
    )
    parser.add_argument(
        "--workdir",
        type=Path,
        default=Path("runs"),
        metavar="DIR",
        help="holds the runs, and the table in TABLE-SCALE/ (default: runs)",
    )
    parser.add_argument(
        "--rows",
        action="extend",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="only these: a data set (cifar10), a method (Mixup1) or experiments ('*_camixup*')",
    )
    parser.add_argument(
        "--add", action="append", default=[], metavar="FILE", help="a row of your own; repeatable"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and run nothing")
    parser.epilog = "--config.KEY=VALUE sets a key in every row."


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> int:
    table, workdir = table_named(arguments.table), arguments.workdir.expanduser()
    if arguments.seeds < 1:
        raise InputError(f"--seeds is {arguments.seeds}. Give 1 or more.")
    from ensmix.plan import plan, rows_of

    rows = rows_of(table, arguments.scale, overrides, arguments.rows, arguments.add)
    steps = plan(rows, arguments.seeds, workdir)
    out = workdir / f"{arguments.table}-{rows[0].config['scale']}"
    if arguments.dry_run:
        lines = [
            {"action": step.action, "experiment": step.config["name"]}
            | {"seed": step.config["seed"], "folder": str(step.results.path), "row": step.row.label}
            for step in steps
        ]
        print(formats.as_text(Sheet("", _PLAN, lines, [f"The table would go to {out}."])))
        return 0

    from ensmix.report.study import PAGE
    from ensmix.reproduction import reproduce

    changed = ", ".join(f"{k}={v}" for k, v in overrides.items() if not k.endswith(".dir"))
    notes = [f"Changed in every row: {changed}."] if changed else []
    sheet, failures = reproduce(table, rows, steps, out, notes)
    if len(failures) < len(steps):
        print(formats.as_text(sheet))
        print(f"Report: {out.absolute() / PAGE}")
    if not failures:
        return 0
    say(f"error: {len(failures)} of {len(steps)} runs failed. The same command tries those again.")
    return 2 if all(isinstance(failure.error, InputError) for failure in failures) else 1
