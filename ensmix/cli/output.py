"""What the commands print, and the CSV files and pages that they write."""

import contextlib
import csv
import logging
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

from ensmix.core.errors import InputError
from ensmix.io.console import logger
from ensmix.io.own_file import OwnFile
from ensmix.report.sheet import as_text, escape_formula

if TYPE_CHECKING:
    from ensmix.runs.run import Run

T = TypeVar("T")

WIDTH = 100
_QUOTES = "'\""
# The arguments that the library's messages name, and that have an option.
_ARGUMENTS = (
    *("workdir", "update", "retrain", "overrides", "weights", "trust_code", "data", "name"),
    *("file_column", "label_column", "class_columns", "images", "class_level", "encoding"),
    *(
        "unit_column",
        "catch",
        "protect_rare",
        "class_shares",
        "int8",
        "onnx",
        "nearest",
        "logits",
        "report",
    ),
)


def with_options(message: str) -> str:
    """Rewrites each Python argument in a message, such as `class_level=2`, as its option."""

    def option(match: re.Match[str]) -> str:
        flag, value = "--" + match[1].replace("_", "-"), match[2]
        if match[1] == "overrides":
            return "--config.KEY"
        if value == "False":
            return flag.replace("--", "--no-")
        return flag if value in (None, "True") else f"{flag} {shlex.quote(value.strip(_QUOTES))}"

    return re.sub(rf"`({'|'.join(_ARGUMENTS)})(?:=([^`]+))?`", option, message)


@contextlib.contextmanager
def logging_with_options() -> Iterator[None]:
    """Makes the library's messages name options, and keeps them from the root logger."""

    def rewrite(record: logging.LogRecord) -> bool:
        record.msg, record.args = with_options(record.getMessage()), ()
        return True

    propagated, logger.propagate = logger.propagate, False  # Some libraries configure the root.
    logger.addFilter(rewrite)
    try:
        yield
    finally:
        logger.removeFilter(rewrite)
        logger.propagate = propagated


def write_csv(out: OwnFile | None, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes each row as it comes, to `out` or else to standard output."""
    with contextlib.ExitStack() as stack:
        file = sys.stdout
        if out is not None:
            partial = stack.enter_context(out.replacing())
            file = stack.enter_context(partial.open("w", encoding="utf-8", newline=""))
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6f}"
    text = " | ".join(value) if isinstance(value, tuple) else str(value)
    # A name may not be UTF-8.
    return escape_formula(text.encode(errors="backslashreplace").decode())


@contextlib.contextmanager
def guarded_output() -> Iterator[None]:
    """Turns a failure to print the results, as on a full disk, into an `InputError`."""
    with contextlib.redirect_stdout(cast(TextIO, output := _Output(sys.stdout))):
        try:
            yield
        finally:
            output.flush()


class _Output:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return self._call_guarded(self._stream.write, text)

    def flush(self) -> None:
        self._call_guarded(self._stream.flush)

    def _call_guarded(self, method: Callable[..., T], *arguments: str) -> T:
        try:
            return method(*arguments)
        except OSError as error:
            with contextlib.suppress(OSError):  # Or Python would complain again as it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. Send it somewhere else."
            ) from error


def print_results(run: "Run") -> None:
    from ensmix.report import audit, tabulate
    from ensmix.report.promises import Decision, cautions, trade_off
    from ensmix.report.tabulate import ood_sheet
    from ensmix.report.verdict import verdict
    from ensmix.runs.code import edited_classes
    from ensmix.stored.results import names_of_tests

    results = run.results
    if "safeguards" in results:
        found = verdict(results, run.data.class_names, run.data.group_names)
        for text in (*cautions(results, run.class_names), str(Decision.of(results))):
            print(textwrap.fill(text, WIDTH), end="\n\n")
        if (choices := trade_off(results["safeguards"])).rows:
            print(as_text(choices), end="\n\n")
        print(textwrap.fill(f"Can I trust it? {found.answer}", WIDTH))
        for reason in found.reasons:
            print(
                textwrap.fill(f"- {reason}", WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            )
    if "safeguards" not in results or len(names_of_tests(results)) > 1:
        print(as_text(tabulate.one_run(results)))
    if "audit" in results:
        print("", textwrap.fill(" ".join(audit.summary(results["audit"])), WIDTH), sep="\n")
    if "changes" in results:
        sheet = tabulate.changes_sheet(results["changes"])
        print("", f"{sheet.title}:", as_text(sheet), sep="\n")
    if "probe" in results:
        print("", as_text(tabulate.probe_sheet(results)), sep="\n")
    if "ood" in results:
        print("", as_text(ood_sheet([("", [results])])), sep="\n")
    if changed := ", ".join(edited_classes(run.record)):
        print(f"These figures are from old code: {changed} has changed since they were made.")
    if run.folder.holds("review.html"):
        print(f"Pictures, for you alone: {run.workdir / 'review.html'}")
    print(f"Report: {run.workdir / 'report.html'}")
