"""The library's logger and its progress bars, on standard error.

Standard output is kept for results. A message names a Python argument in backticks, as in
`workdir`, and the command line shows its option in that place.
"""

import contextlib
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Self, TypeVar

from rich import progress
from rich.console import Console

from ensmix.core.errors import some_of

T = TypeVar("T")

_WARNING = "Warning: "

logger = logging.getLogger("ensmix")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    """Prints above any progress bar, unless the program prints its log records itself."""

    def emit(self, record: logging.LogRecord) -> None:
        others = [*logger.handlers, *(logging.root.handlers if logger.propagate else ())]
        if all(getattr(other, "stream", None) not in (sys.stdout, sys.stderr) for other in others):
            level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
            console.print(level + record.getMessage())
            sys.stderr.flush()


logger.addHandler(_ConsoleHandler())
logger.setLevel(logger.level or logging.INFO)
# Propagate only if the program has set up the root logger, which Orbax would later do unasked.
logger.propagate = logging.root.hasHandlers()


class DataWarning(str):
    """A note on a fault in the data, which lowers a model's verdict.

    Its `summary` names no file or unit, so reports and model cards can show it.
    """

    summary: str

    @classmethod
    def of(cls, summary: str, examples: Sequence[str] = (), advice: str = "") -> Self:
        named = f": {some_of(examples)}" if examples else ""
        note = cls(f"{_WARNING}{summary}{named}. {advice}".strip())
        note.summary = f"{summary}."
        return note


def summaries(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note.summary for note in notes if isinstance(note, DataWarning))


def log_notes(notes: Iterable[str]) -> None:
    """Logs notes on a data set. Those that begin with "Warning:" are logged at that level."""
    for note in notes:
        level = logging.WARNING if note.startswith(_WARNING) else logging.INFO
        logger.log(level, note.removeprefix(_WARNING))


@contextlib.contextmanager
def progress_bar(*columns: progress.ProgressColumn) -> Iterator[progress.Progress]:
    """Gives a bar that shows only on a terminal, and only while progress is being logged."""
    is_shown = console.is_terminal and logger.isEnabledFor(logging.INFO)
    bar = progress.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not is_shown,
    )
    with bar if is_shown else contextlib.nullcontext():
        yield bar


def with_progress(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Yields the items, with a bar that counts them."""
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress_bar(*columns) as bar:
        yield from bar.track(items, total, description=doing)


def duration(seconds: float) -> str:
    """Writes a length of time in the unit that suits it."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"
