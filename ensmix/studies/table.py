"""What a table is, and the user's choices of how it looks. None of those changes a run."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from ensmix.core.errors import InputError, nearest, some_of

COLUMN_INCHES = 3.25


@dataclasses.dataclass(frozen=True)
class TableRow:
    """One experiment of a table. Each of its seeds is a run."""

    label: str
    experiment: str
    """A file or a shipped experiment, and then ":SCALE" if it is not to follow `--scale`."""
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Overrides, by dotted key. A row with changes has no value in the paper."""


@dataclasses.dataclass(frozen=True)
class Overlay:
    """Rows to draw in one reliability plot, and the paper's figures that show them."""

    labels: tuple[str, ...]
    clean: str = ""
    shifted: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Table:
    """What `ensmix reproduce` makes. A file of your own gives one as `TABLE`."""

    title: str
    rows: Sequence[TableRow]
    swept: Sequence[str] = ()
    """Config keys that the rows change, and against which each metric is plotted."""
    views: Sequence[Literal["individual", "ensemble"]] = ("ensemble",)
    notes: Sequence[str] = ()
    layout: Literal["plain", "methods", "costs", "classes", "probe_columns", "probe_rows"] = "plain"
    overlays: Sequence[Overlay] = ()
    departures: Sequence[str] = ()
    """How the table departs from the authors' code. docs/methods.md lists every departure."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Presentation:
    title: str | None = None
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The words to show for a row, or for a name, a key or a value in a row's label."""
    baseline: str | None = None
    pdf_width: float = COLUMN_INCHES

    def shown(self, label: str) -> str:
        """Applies `labels` to a whole label, or else to each part of its `NAME KEY=VALUE` words."""
        if label in self.labels:
            return self.labels[label]
        words = (word.partition("=") for word in label.split(" "))
        shown = ("".join(self.labels.get(part, part) for part in word) for word in words)
        return " ".join(shown)

    def check_labels(self, labels: Iterable[str], keys: Iterable[str] = ()) -> None:
        """Refuses to rename what is not there, or to give two rows one name."""
        labels = list(dict.fromkeys(labels))
        parts = [p for label in labels for word in label.split(" ") for p in word.split("=", 1)]
        for old in self.labels.keys() - {*labels, *parts, *keys}:
            raise InputError(
                f"--label {old!r} matches nothing. Did you mean "
                f"{nearest(old, [*labels, *parts, *keys])!r}? The rows are {some_of(labels)}."
            )
        shown = [self.shown(label) for label in labels]
        for label in (label for label in shown if shown.count(label) > 1):
            raise InputError(f"--label would call two rows {label!r}. Give each its own.")


def as_typed(value: Any) -> str:
    """Formats a config's value as one word, which `--over` would read back."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
