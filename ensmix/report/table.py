"""Figures as people read them: percentages where files hold fractions."""

from collections.abc import Mapping, Sequence

_COLUMNS = {
    "accuracy": ("accuracy", ".2%"),
    "nll": ("NLL", ".3f"),
    "brier": ("Brier", ".3f"),
    "ece": ("ECE", ".2%"),
    "confidence_gap": ("accuracy - confidence", "+.2%"),
}
HEADINGS = [heading for heading, _ in _COLUMNS.values()]


def cells(figures: Mapping[str, float]) -> list[str]:
    """One cell under each of `HEADINGS`; empty where the figure is not given."""
    return [format(figures[k], spec) if k in figures else "" for k, (_, spec) in _COLUMNS.items()]


def as_text(title: str, rows: Mapping[str, Mapping[str, float]]) -> str:
    """A table that never wraps or abbreviates, whatever the terminal's width."""
    lines = [[title, *HEADINGS], *([name, *cells(figures)] for name, figures in rows.items())]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def aligned(line: Sequence[str]) -> str:
        figures = (cell.rjust(width) for cell, width in zip(line[1:], widths[1:], strict=True))
        return "  ".join([line[0].ljust(widths[0]), *figures]).rstrip()

    return "\n".join(map(aligned, lines))
