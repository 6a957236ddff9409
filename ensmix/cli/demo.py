"""Train plain, Mixup and CAMixup ensembles on digits, and print them side by side."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from ensmix.report import table

_ROWS = {"plain": "digits_be", "Mixup": "digits_mixup", "CAMixup": "digits_camixup"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        type=Path,
        default=Path("runs/demo"),
        metavar="DIR",
        help="where the three runs go (default: %(default)s)",
    )


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from ensmix.config import load_config
    from ensmix.training import train

    tests = {}
    for label, name in _ROWS.items():
        config = load_config(name, overrides)
        tests[label] = train(config, arguments.workdir / f"{name}-seed{config.seed}").results[
            "test"
        ]
    rows = {label: test["ensemble"] for label, test in tests.items()}
    print(table.as_text(f"{tests['plain']['count']} test digits", rows))
    print(f"Each run's folder in {arguments.workdir} has a report.html.")
