"""The CSV files and pages that commands write."""

import contextlib
import csv
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from ensmix.io.own_file import OwnFile
from ensmix.report.formats import inert


def write_csv(out: OwnFile | None, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """With no `out`, to standard output. Each row is written as it comes."""
    with contextlib.ExitStack() as stack:
        file = sys.stdout
        if out is not None:
            partial = stack.enter_context(out.replacing())
            file = stack.enter_context(partial.open("w", encoding="utf-8", newline=""))
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def own_page(path: Path, option: str) -> OwnFile:
    return OwnFile(path.expanduser(), re.compile(rb"<!doctype html>\n"), option)


def _cell(value: object) -> object:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6f}"
    text = " | ".join(value) if isinstance(value, tuple) else str(value)
    return inert(text.encode(errors="backslashreplace").decode())  # A name may not be UTF-8.
