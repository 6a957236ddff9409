"""A sheet as a LaTeX table that pdfLaTeX compiles. The user's text stays text."""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence

from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SIGNS = {"±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty"}


def _greek(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.replace('ambda', 'amda')}")


_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
        **{_greek(name): f"$\\{name}$" for name in _GREEK.split()},
        "\N{MINUS SIGN}": "$-$",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After a line's end, it would begin an option.
        "*": "{*}",
    }
)
_MOST_LETTERS = 135  # In one line of a page, in the smallest type that is still easy to read.
_ARROWS = {"higher": r" $\uparrow$", "lower": r" $\downarrow$", None: ""}
_IN_THE_NOTES = (c.DATA, c.VIEW, c.SEEDS)


def as_latex(sheet: Sheet, label: str) -> str:
    """Formats a sheet as a float as wide as the page. The best figures are bold."""
    best = sheet.best
    notes = " ".join(map(_escape, [*sheet.notes, *["The best figures are bold."] * bool(best)]))
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_escape(sheet.title)}}}",
        rf"\label{{tab:{re.sub(r'[^A-Za-z0-9]+', '-', label)}}}",
        *(line for columns in _parts(sheet) for line in _tabular(sheet, columns, best)),
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _parts(sheet: Sheet) -> list[list[Column]]:
    """Splits columns that would be too small side by side into parts, each with the row labels."""

    def letters(columns: Sequence[Column]) -> int:
        return sum(2 + max(map(len, [one.heading, *map(one.cell, sheet.rows)])) for one in columns)

    columns = [column for column in sheet.columns if _is_needed(column, sheet)]
    labels = list(itertools.takewhile(lambda column: not column.spec, columns))
    count = math.ceil(letters(columns[len(labels) :]) / max(60, _MOST_LETTERS - letters(labels)))
    parts: list[list[Column]] = [[]]
    for column in columns[len(labels) :]:
        is_full = letters(parts[-1]) * count >= letters(columns[len(labels) :])
        is_about_the_last = column.is_range or re.search("^paper_|_floor$", column.key)
        if is_full and not is_about_the_last:
            parts.append([])
        parts[-1].append(column)
    return [labels + part for part in parts]


def _tabular(sheet: Sheet, columns: Sequence[Column], best: set[tuple[int, str]]) -> list[str]:
    """Returns the lines of a `tabular`, which shrinks if it is wider than the page."""

    def cell(number: int, column: Column) -> str:
        text = column.cell(sheet.rows[number])
        text = _escape(text.replace("-", "\N{MINUS SIGN}") if column.spec else text)
        return (
            rf"\textbf{{{text}}}" if (number, column.key) in best and not column.is_range else text
        )

    head = [_escape(column.heading) + _ARROWS[column.better] for column in columns]
    body = [[cell(number, column) for column in columns] for number in range(len(sheet.rows))]
    alignment = "".join("r" if column.spec else "l" for column in columns)
    return [
        r"\par\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment or 'l'}}}",
        *(r"\toprule", " & ".join(head) + r" \\", r"\midrule"),
        *(" & ".join(cells) + r" \\" for cells in body),
        *(r"\bottomrule", r"\end{tabular}}"),
    ]


def _is_needed(column: Column, sheet: Sheet) -> bool:
    """A printed page has no room for what is the same in every row, and is said below."""
    cells = {column.cell(row) for row in sheet.rows}
    return column not in _IN_THE_NOTES or len(cells) > 1 or cells == {"individual"}


def _escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES).replace("--", "-{}-")
