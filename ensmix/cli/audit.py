"""List likely wrong labels, near-duplicates and outliers among your labelled images."""

import argparse
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

from ensmix.cli import options, output
from ensmix.io.console import say
from ensmix.io.own_file import OwnFile

_COLUMNS = "file", "problem", "label", "suggestion", "score"
_MOST_PICTURED = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="as for `ensmix fit`; it is never changed")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.csv",
        help="the thumbnails go beside it, in FILE.html (default: standard output and audit.html)",
    )
    parser.add_argument("--weights", default=..., metavar="NAME", help="a DINOv2, as for `fit`")
    parser.add_argument("--size", type=int, metavar="PIXELS", help="as for `fit`")
    options.add_layout_arguments(parser)


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    header = re.compile(f"{','.join(_COLUMNS)}\n".encode())
    out = arguments.out and OwnFile(arguments.out.expanduser(), header, "--out")
    name = out.path.name.removesuffix(".csv") if out else "audit"
    page = output.own_page((out.path.parent if out else Path()) / f"{name}.html", "--out")
    for file in filter(None, (out, page)):
        file.check()
    from ensmix.data.photos.listing import Layout
    from ensmix.report import audit, thumbnails
    from ensmix.training.audit import audited

    layout = Layout.of(**options.given_layout(arguments))
    found, dataset = audited(arguments.data, layout, arguments.weights, arguments.size, overrides)
    output.write_csv(out, _COLUMNS, map(dataclasses.astuple, found))
    summary = audit.summary(audit.tally(found, dataset))
    sections = audit.sections(audit.worst(found, _MOST_PICTURED), dataset)
    shown = f"This page has the worst {_MOST_PICTURED} of each kind at most, and the CSV has all."
    title = f"Audit of {Path(arguments.data).absolute().name}"
    page.write_text(thumbnails.page(title, [*summary, shown], sections))
    say(" ".join([*summary, f"Thumbnails: {page.path}"]))
