"""The commands that make one table of many runs."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ensmix.cli import distributed
from ensmix.cli.options import add_retrain_argument, refuse_overrides
from ensmix.core.errors import InputError
from ensmix.io.console import logger
from ensmix.io.paths import absolute, as_path
from ensmix.report.sheet import Column, Sheet, as_text
from ensmix.studies.shipped import TABLES
from ensmix.studies.table import COLUMN_INCHES, Presentation, Table

if TYPE_CHECKING:
    from ensmix.studies.plan import Step

_PLAN = [Column(key, key, "") for key in ("action", "experiment", "seed", "folder", "row")]
_MOST_SEEDS = 1000
_NARROWEST, _WIDEST = 2.5, 12


def add_reproduce_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help=f"a file, or one of {', '.join(TABLES)}")
    add_table_arguments(parser)


def run_reproduce(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> int:
    """Run every row of a paper's table, or of your own, and write it beside the paper's values."""
    from ensmix.studies.rows import table_named

    table, name = table_named(arguments.table), Path(arguments.table).stem
    return make_table(table, name, "paper", arguments, overrides)


def add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        action="extend",
        nargs="+",
        metavar="FILE[:SCALE]",
        help="one or more experiment files, or names from `ensmix list`",
    )
    parser.add_argument(
        "--over",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=A,B",
        help="a key and its values, as in ensemble.size=2,4 or 'network.widths=[16,32],[32,64]'",
    )
    add_table_arguments(parser)


def run_sweep(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> int:
    """Run every combination of some experiments and some keys' values, and write a table."""
    from ensmix.config.loading import split_scale
    from ensmix.studies.rows import sweep_name, sweep_table

    table = sweep_table(arguments.config, arguments.over)
    scale = split_scale(arguments.config[0])[1]  # Files that name no scale follow the first.
    return make_table(table, sweep_name(table), scale, arguments, overrides)


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run, or one of its evaluations")
    parser.add_argument(
        "--out",
        default="comparison",
        metavar="DIR",
        help="where the tables, figures and page go (default: %(default)s)",
    )
    add_presentation_arguments(parser, baseline="RUN")


def run_compare(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Make one table and its plots for several runs. Seeds of one experiment are averaged."""
    refuse_overrides("compare", overrides)
    presentation, out = given_presentation(arguments), as_path(arguments.out)
    from ensmix.studies.comparison import compare

    print_study(compare(arguments.runs, out, presentation), out)


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", help="paper (the default), gpu, cpu, fitted or smoke")
    parser.add_argument(
        "--seeds", type=int, default=3, metavar="N", help="for each row (default: 3)"
    )
    parser.add_argument(
        "--workdir",
        default="runs",
        metavar="DIR",
        help="holds the runs, and the table in NAME-SCALE/ (default: runs)",
    )
    parser.add_argument("--name", help="that NAME; by default it follows from the table")
    parser.add_argument(
        "--rows",
        action="extend",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="only these: a data set (cifar10), a method (Mixup1) or experiments ('*_camixup*')",
    )
    parser.add_argument(
        "--add", action="append", default=[], metavar="FILE", help="a further row; repeatable"
    )
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--share", metavar="I/N", help="do share I of N, from 1, and write no table")
    part.add_argument("--gather", action="store_true", help="write the table, and train nothing")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and run nothing")
    add_retrain_argument(parser)
    add_presentation_arguments(parser, baseline="ROW")
    distributed.add_distributed_arguments(parser)
    parser.epilog = "--config.KEY=VALUE sets a key in every row."


def make_table(
    table: Table,
    name: str,
    scale: str | None,
    arguments: argparse.Namespace,
    overrides: Mapping[str, str],
) -> int:
    """Runs a table, and returns the exit status. The options may override `name` and `scale`."""
    if not 1 <= arguments.seeds <= _MOST_SEEDS:
        raise InputError(f"--seeds is {arguments.seeds}. Give 1 or more, up to {_MOST_SEEDS:,}.")
    if Path(name := arguments.name or name).name != name:
        raise InputError(f"--name {name} is a path. Give a plain name, and --workdir for the rest.")
    for key in overrides.keys() & {*table.swept}:
        raise InputError(f"--config.{key} would undo the sweep over that key. Leave it out.")
    share, workdir = _parse_share(arguments.share or "1/1"), as_path(arguments.workdir)
    presentation = given_presentation(arguments)
    from ensmix.studies.plan import plan, share_of
    from ensmix.studies.rows import baselines_among, check_distinct, rows_of

    rows = rows_of(table, arguments.scale or scale, overrides, arguments.rows, arguments.add)
    if table not in TABLES.values():
        check_distinct(rows[: len(rows) - len(arguments.add)])
    labels = [row.label for row in table.rows] + [row.label for row in rows]
    presentation.check_labels(labels, [*table.swept, *(row.method for row in rows)])
    baselines_among(rows, presentation)  # A misspelt name should not wait for the training.
    steps = share_of(plan(rows, arguments.seeds, workdir, retrain=arguments.retrain), *share)
    out = workdir / f"{name}-{rows[0].experiment.scale}"
    if old := dict.fromkeys(name for step in steps for name in step.old_code):
        logger.warning(
            f"The code of {', '.join(old)} has changed since some of these runs were "
            "made. The table marks them as old code. To train them again, add --retrain."
        )
    if arguments.dry_run:
        print(as_text(_plan_sheet(steps, out)))
        return 0

    from ensmix.studies.execution import carry_out, gather
    from ensmix.studies.output import check_free, write_study

    check_free(out)
    failures = [] if arguments.gather else carry_out(steps)
    if arguments.share:
        logger.info(
            f"Share {arguments.share} has ended. After them all, --gather writes the table."
        )
    else:
        entries, failures = gather(rows, steps, presentation, failures)
        changed = ", ".join(f"{k}={v}" for k, v in overrides.items() if not k.endswith(".dir"))
        warnings = [*map(str, failures), *[f"Changed in every row: {changed}."] * bool(changed)]
        if any(entry.runs for entry in entries):
            print_study(write_study(out, table, entries, presentation, warnings), out)
    if not failures:
        return 0
    remedy = "Train them without --gather" if arguments.gather else "The same command retries them"
    logger.error(f"{len(failures)} of {len(steps)} runs failed. {remedy}.")
    return 2 if all(isinstance(failure.error, InputError) for failure in failures) else 1


def _parse_share(text: str) -> tuple[int, int]:
    share, _, shares = text.partition("/")
    if not (share.isdecimal() and shares.isdecimal() and 1 <= int(share) <= int(shares)):
        raise InputError(f"--share is {text}. Give I/N with I from 1 to N, such as 2/8.")
    return int(share), int(shares)


def _plan_sheet(steps: Sequence["Step"], out: Path) -> Sheet:
    lines = [
        {"action": step.action, "experiment": step.experiment.name, "seed": step.experiment.seed}
        | {"folder": str(step.results.path), "row": step.row.label}
        for step in steps
    ]
    runs = len({step.number for step in steps})  # launch/slurm_table.sh reads this.
    return Sheet("", _PLAN, lines, [f"Runs: {runs}. The table would go to {out}."])


def add_presentation_arguments(parser: argparse.ArgumentParser, baseline: str) -> None:
    group = parser.add_argument_group("the table and its figures")
    group.add_argument("--baseline", metavar=baseline, help="add paired differences from this row")
    group.add_argument("--title", help="the table's title, and its caption in LaTeX")
    group.add_argument(
        "--label",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="show NEW for a row, or for a name, key or value in its label; repeatable",
    )
    group.add_argument(
        "--pdf-width",
        type=float,
        default=COLUMN_INCHES,
        metavar="INCHES",
        help="of the figures' PDFs (default: %(default)s, one column of two)",
    )


def given_presentation(arguments: argparse.Namespace) -> Presentation:
    if not _NARROWEST <= (width := arguments.pdf_width) <= _WIDEST:
        raise InputError(f"--pdf-width is {width}. Give inches, from {_NARROWEST} to {_WIDEST}.")
    title, labels, baseline = arguments.title, dict(arguments.label), arguments.baseline
    return Presentation(title=title, labels=labels, baseline=baseline, pdf_width=width)


def print_study(sheets: Mapping[str, Sheet], out: Path) -> None:
    from ensmix.studies.output import PAGE

    shown = (as_text(sheet) for name, sheet in sheets.items() if name != "details")
    print(*shown, sep="\n\n")
    print(f"Report: {absolute(out) / PAGE}")
