"""Which of a table's columns hold the labels. docs/photo_reference.md gives the rules."""

import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensmix.core.errors import InputError, some_of
from ensmix.data.images.names import means_a_unit
from ensmix.io.delimited import find_headings, has_fractions, normalise_heading

Columns = Mapping[str, Sequence[str]]

LABELS = ("label", "labels", "class", "category")
_LIKELY = ("class_name", "label_name", "category_name", "choice", "target", "diagnosis", "dx")
_BOOKKEEPING = re.compile(r"annotator|k?fold|width|height|isvalid|(created|updated)at")
_IS_MARKED = {"1": True, "1.0": True, "1,0": True, "true": True} | dict.fromkeys(
    ("0", "0.0", "0,0", "false", ""), False
)
_ONE_EACH = "ensmix takes one class for each image"


def label_headings(columns: Columns, path: Path) -> list[str]:
    """Returns the labels' heading, or the classes' headings if each has a column of 0 and 1."""
    if found := find_headings(columns, LABELS):
        return found[:1]
    marks = _mark_headings(columns)
    found = find_headings(columns, _LIKELY)
    if not found:
        found = [heading for heading in columns if _may_be_labels(heading, columns[heading])]
        found = [heading for heading in found if not means_a_unit(heading)] or found
        if len(marks) > 1 and ({*found} <= {*marks} or _mark_most_rows(columns, marks)):
            return marks
    if found and all(_say_the_same(columns[found[0]], columns[other]) for other in found[1:]):
        return [min(found, key=lambda heading: columns[heading][0].isdecimal())]
    raise InputError(
        f"The labels in {path} could be in {some_of(found, 12)}. Choose with `label_column`."
        if found
        else f"{path} has no column that looks like labels. Add one that is headed label, or name "
        "it with `label_column`."
    )


def is_a_class(heading: str, columns: Columns) -> bool:
    """Returns whether this is a column of 0 and 1 that marks only rows that no other does."""
    if find_headings(columns, LABELS) or heading not in (marks := _mark_headings(columns)):
        return False
    rows = [row for row, cell in enumerate(columns[heading]) if _IS_MARKED[cell.lower()]]
    others = [columns[other] for other in marks if other != heading]
    return bool(others) and not any(_IS_MARKED[c[row].lower()] for c in others for row in rows)


def _mark_headings(columns: Columns) -> list[str]:
    return [h for h, cells in columns.items() if {c.lower() for c in cells} <= _IS_MARKED.keys()]


def marked_classes(columns: Columns, files: Sequence[str], path: Path) -> list[str]:
    """Returns the heading of the column in which each row has its 1, or "" if there is none."""
    classes = [
        heading
        for heading in columns
        if normalise_heading(heading) not in ("unlabeled", "unlabelled")
    ]
    marked = [
        [name for name, cell in zip(classes, row, strict=True) if _IS_MARKED[cell.lower()]]
        for row in zip(*(columns[name] for name in classes), strict=True)
    ]
    if several := [row for row, names in enumerate(marked) if len(names) > 1]:
        raise InputError(
            f"{len(several):,} rows of {path} mark two or more classes, as {files[several[0]]} "
            f"marks {' and '.join(marked[several[0]])}, and {_ONE_EACH}. Mend those rows, or "
            "learn one column's yes or no with `label_column`."
        )
    return ["".join(names) for names in marked]


def refuse_lists(labels: Sequence[str], heading: str, path: Path) -> None:
    """Refuses a label such as "rust scab" or ["rust", "scab"], if both parts are labels too."""

    def words(label: str) -> list[str]:
        return re.findall(r"[^][{}'\"]+", label.removeprefix('{"choices":'))

    parted = {
        label: [p.strip() for word in words(label) for p in re.split("[,;|]", word) if p.strip()]
        for label in dict.fromkeys(labels)
    }
    alone = {parts[0] for parts in parted.values() if len(parts) == 1}
    for label, parts in parted.items():
        if any(len(each) > 1 and set(each) <= alone for each in (parts, label.split())):
            raise InputError(
                f"{path} has the label {label!r}, which lists several classes, and {_ONE_EACH}. "
                "Mend such rows or, to take each list as a class of its own, name the column with "
                f"`label_column={heading!r}`."
            )


def _mark_most_rows(columns: Columns, marks: Sequence[str]) -> bool:
    """Returns whether most rows have a mark, as with classes but not flags such as "blurry"."""
    rows = zip(*(columns[heading] for heading in marks), strict=True)
    return statistics.fmean(any(_IS_MARKED[cell.lower()] for cell in row) for row in rows) > 0.5


def _may_be_labels(heading: str, cells: Sequence[str]) -> bool:
    """Returns whether a column may hold classes, which repeat and are not fractions."""
    distinct = set(cells) - {""}
    is_other = has_fractions(distinct) or _BOOKKEEPING.fullmatch(normalise_heading(heading))
    return 1 < len(distinct) <= len(cells) / 2 and not is_other


def _say_the_same(first: Sequence[str], second: Sequence[str]) -> bool:
    """Returns whether two columns match one to one, as a class's name and its number do."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))
