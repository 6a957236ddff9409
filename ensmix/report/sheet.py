"""A table of figures, and its forms as plain text, Markdown and CSV.

Its rows hold fractions, and its cells show percentages. In each form the user's text stays text.
"""

import csv
import dataclasses
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

Row = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Column:
    """Shows a row's `KEY`, with `KEY_sd` beside it, or else the range `KEY_low` to `KEY_high`."""

    key: str
    heading: str
    spec: str = ".2%"
    """A format for numbers, unless a row has its own "spec"; empty for a column of text."""
    is_range: bool = False
    better: Literal["higher", "lower"] | None = None
    is_context: bool = False
    """Whether it says what was measured. Only rows that agree in it compete to be best."""

    @property
    def fields(self) -> tuple[str, str]:
        if self.is_range:
            return f"{self.key}_low", f"{self.key}_high"
        return self.key, f"{self.key}_sd"

    def cell(self, row: Row) -> str:
        first, second = (row.get(field) for field in self.fields)
        if first is None:
            return ""
        spec = self.spec and row.get("spec", self.spec)
        shown = format(first, spec)
        if self.is_range:
            return f"{shown.rstrip('%')} to {second:{spec}}"
        return shown if second is None else f"{shown} ± {format(second, spec).strip('+%')}"


@dataclasses.dataclass(frozen=True)
class Sheet:
    title: str
    offered: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    @property
    def columns(self) -> list[Column]:
        """The offered columns in which some row has a value, of its own or the paper's."""

        def is_filled(column: Column) -> bool:
            fields = column.fields[0], f"paper_{column.fields[0]}"
            return any(row.get(field) not in (None, "") for row in self.rows for field in fields)

        return list(filter(is_filled, self.offered))

    @property
    def best(self) -> set[tuple[int, str]]:
        """The row and key of each figure that no rival beats, as far as its digits show.

        Rivals share a column or, if a row has its own "better", that row.
        """
        contests: dict[tuple, list[tuple[float, int, Column]]] = {}
        figures = [c for c in self.offered if c.spec and not c.key.startswith("paper_")]
        for number, row in enumerate(self.rows):
            context = tuple(row.get(column.key) for column in self.offered if column.is_context)
            for column in figures:
                better = row.get("better", column.better)
                if better and (value := row.get(column.key)) is not None:
                    shown = float(format(value, row.get("spec", column.spec)).rstrip("%"))
                    contest = (number,) if "better" in row else (column.key, context)
                    merit = shown if better == "higher" else -shown
                    contests.setdefault(contest, []).append((merit, number, column))
        return {
            (number, column.key)
            for rivals in contests.values()
            for merit, number, column in rivals
            if len(rivals) > 1 and merit == max(rival[0] for rival in rivals)
        }

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        columns = self.columns
        return [[column.cell(row) for column in columns] for row in self.rows]


def as_text(sheet: Sheet) -> str:
    """Formats a sheet as text. It never wraps or abbreviates, whatever the terminal's width."""
    lines = ["  ".join(line).rstrip() for line in _align(sheet, [sheet.headings, *sheet.cells])]
    return "\n".join([*lines, *sheet.notes])


def escape_markdown(text: str) -> str:
    # An underscore inside a word has no meaning.
    return re.sub(r"[\\`*|<>\[\]$&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def escape_formula(value: object) -> object:
    """Escapes a CSV cell that a spreadsheet would otherwise take for a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def as_markdown(sheet: Sheet) -> str:
    rule = ["---:" if column.spec else "---" for column in sheet.columns]
    lines = [
        sheet.headings,
        rule,
        *([escape_markdown(cell) for cell in row] for row in sheet.cells),
    ]
    table = [f"| {' | '.join(line)} |" for line in _align(sheet, lines)]
    notes = [f"- {escape_markdown(note)}" for note in sheet.notes]
    return "\n".join([f"# {escape_markdown(sheet.title)}", "", *table, "", *notes]).rstrip() + "\n"


def as_csv(sheet: Sheet) -> str:
    """Formats the figures as fractions, with a column for each spread and each end of a range."""
    fields = [field for column in sheet.columns for field in column.fields]
    fields = [field for field in fields if any(row.get(field) is not None for row in sheet.rows)]
    content = io.StringIO()
    rows = ([escape_formula(row.get(field)) for field in fields] for row in sheet.rows)
    csv.writer(content, lineterminator="\n").writerows([map(escape_formula, fields), *rows])
    return content.getvalue()


def _align(sheet: Sheet, lines: Sequence[Sequence[str]]) -> list[list[str]]:
    """Aligns text to the left and numbers to the right."""
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    pads = [str.rjust if column.spec else str.ljust for column in sheet.columns]
    return [
        [pad(cell, width) for cell, pad, width in zip(line, pads, widths, strict=True)]
        for line in lines
    ]
