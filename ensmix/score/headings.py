"""Works out which columns of a CSV are the labels and the classes.

docs/photo_reference.md gives the rules.
"""

import collections
import contextlib
import fnmatch
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ensmix.core.errors import InputError, nearest, some_of
from ensmix.io.delimited import (
    CsvTable,
    find_headings,
    has_fractions,
    normalise_heading,
    open_table,
    require_heading,
)
from ensmix.metrics.checks import are_percentages
from ensmix.score.columns import Columns

_TRUTH = (
    *("true_label", "y_true", "true_class", "ground_truth", "actual", "actual_label"),
    *("actual_class", "truth", "true", "gt", "gt_label", "gold"),
)
LABELS = ("label", "labels", *_TRUTH, "target", "targets", "y", "y_test", "class")
_GUESSED = ("pred", "predicted", "prediction")
PREDICTED = (
    *(f"{guessed}_{what}" for guessed in _GUESSED for what in ("label", "class")),
    *(*_GUESSED, "predictions", "preds", "y_pred", "y_hat", "label"),
)
_CONFIDENCE = tuple(
    f"{whose}_{what}"
    for what in ("confidence", "conf", "confidence_score", "prob", "probability", "proba", "score")
    for whose in ("max", "top", "top1", *_GUESSED, "", "y")
)
_BOOKKEEPING = re.compile(
    r"file(name)?|path|(image|sample|row)?id|index|idx|unnamed\d+|k?fold|epoch|seed|loss|entropy"
    r"|(is)?correct|(sample)?weight"
)
_FEW_NEGATIVES = 5  # With no more in the average column, one may have none by chance.
REMEDY = "Name the classes' columns with `class_columns`, as in a,b,c or 'prob_*'."
Classes = dict[str, str]
"""Each class's name by its heading, in the order of the classes."""

_LABELS_TRIED = 3


def read_table(
    path: Path, label: str | None, encoding: str | None
) -> tuple[Columns, str, str | None]:
    """Returns the table's columns, and the headings of its labels and of any predicted classes."""
    expected = [label] if label else [h for h in LABELS if h not in ("y", "true")]
    table = open_table(path, expected, encoding=encoding)
    label = (
        require_heading("`label_column`", label, table.headings, path)
        if label
        else _find_label_heading(table)
    )
    guesses = [heading for heading in find_headings(table.headings, PREDICTED) if heading != label]
    columns = Columns(table, label, guesses)
    return columns, label, next((h for h in guesses if not columns.has_fractions(h)), None)


def _find_label_heading(table: CsvTable) -> str:
    """Finds the labels' heading. A column with fractions is a class called "true" or "gold"."""
    found = find_headings(table.headings, LABELS)
    if len(found) > 1:
        first = next(table.blocks())
        found = [h for h in found if not has_fractions(first[h][:100].to_pylist())] or found
    if not found:
        raise InputError(
            f"{table.path} has no column of labels among "
            f"{some_of([*filter(None, table.headings)], 12)}. Name the columns in its first line, "
            "and give that one's heading with `label_column`."
        )
    # Beside true_label, a column called label is as likely to be the prediction.
    rivals = (
        find_headings(found, [found[0], *_TRUTH])
        if normalise_heading(found[0]) in LABELS[:2]
        else found
    )
    if len(rivals) > 1:
        raise InputError(
            f"The true labels in {table.path} could be {' or '.join(rivals)}. "
            "Choose with `label_column`."
        )
    return found[0]


def select_classes(columns: Columns, labels: Sequence[str], given: Sequence[str]) -> Classes:
    """Returns the classes that the user named, by headings or by patterns."""
    headings: list[str] = []
    for name in given:
        matches = [] if name in columns.headings else fnmatch.filter(columns.headings, name)
        headings += matches or [
            require_heading("`class_columns`", name, columns.headings, columns.path)
        ]
    bare = {heading: heading for heading in headings}
    whole = (f for f in find_families([*bare], labels) if len(f) == len(bare))
    return bare if are_named_by(headings, labels) else next(whole, bare)


def confidence_column(columns: Columns) -> str | None:
    return next(filter(columns.is_numeric, find_headings(columns.headings, _CONFIDENCE)), None)


def find_classes(
    columns: Columns, labels: Sequence[str], predicted: str | None, *, logits: bool
) -> Classes:
    """Finds the classes' columns: none, if there is only a predicted class and its confidence."""
    spelled, aside = set(map(spelling, labels)), set(find_headings(columns.headings, _CONFIDENCE))
    numeric = [
        h
        for h in columns.headings
        if spelling(h) in spelled or _may_be_a_class(h, columns, predicted)
    ]
    others = [h for h in numeric if h not in aside or spelling(h) in spelled]
    bare = {heading: heading for heading in others}
    families = find_families(others, labels)
    if are_named_by(others, labels):
        families = [f for f in families if all(spelling(h) == name for h, name in f.items())]
        labelled = {h: h for h in others if spelling(h) in spelled}
        options = [*families, bare] if logits else [bare, *families, labelled]
    else:
        options = [*_one_family(families, columns, logits), bare]

    if not logits:
        every = {h: h for h in columns.headings if columns.has_fractions(h)}
        whole = (o for o in (*options, {h: h for h in numeric}, every) if _are_probs(o, columns))
        if (classes := next(whole, None)) is not None:
            return classes
    is_named = options[0] is not bare or are_named_by(others, labels)
    if predicted and confidence_column(columns) and not (is_named or (logits and len(bare) > 1)):
        return {}
    if len(bare) < 2:
        return {heading: heading for heading in numeric}
    if options[0] is bare:
        _refuse_strays(others, spelled, columns, logits)
    return options[0]


def _may_be_a_class(heading: str, columns: Columns, predicted: str | None) -> bool:
    is_bookkeeping = heading == predicted or _BOOKKEEPING.fullmatch(normalise_heading(heading))
    return not is_bookkeeping and columns.is_numeric(heading)


def _are_probs(classes: Classes, columns: Columns) -> bool:
    sums = columns.sample(*classes).sum(axis=0)
    return len(classes) > 1 and (np.mean(np.abs(sums - 1) < 0.02) > 0.5 or are_percentages(sums))


def _one_family(families: list[Classes], columns: Columns, logits: bool) -> list[Classes]:
    """A file may hold both probabilities and logits, or those of two models."""
    if len(families) > 1:
        families = [f for f in families if _are_probs(f, columns) != logits] or families
    if len(families) > 1:
        sets = " or ".join(some_of([*family], 2) for family in families)
        raise InputError(f"The classes in {columns.path} could be {sets}. {REMEDY}")
    return families


def _refuse_strays(
    headings: Sequence[str], spelled: set[str], columns: Columns, logits: bool
) -> None:
    """A column that no label names may be a class that no row has, or else some other number."""
    strays = [heading for heading in headings if spelling(heading) not in spelled]
    whole = [h for h in strays if not columns.has_fractions(h)]
    whole = [h for h in whole if logits or (np.abs(columns.sample(h)) > 1).any()]
    if whole and any(map(columns.has_fractions, headings)):
        raise InputError(
            f"{columns.path} has whole numbers in {some_of(whole)}, which may not be classes. "
            f"{REMEDY}"
        )
    # The logit of a class that no row has would be among the lowest.
    negatives = {heading: (columns.sample(heading) < 0).sum() for heading in headings}
    is_telling = len(headings) > len(spelled) and np.mean([*negatives.values()]) > _FEW_NEGATIVES
    if logits and is_telling and (positive := [h for h in strays if not negatives[h]]):
        raise InputError(
            f"{columns.path} has no negative number in {some_of(positive)}, unlike its other "
            f"logits, so that may not be a class. {REMEDY}"
        )


def spelling(label: str) -> str:
    """Normalises a label's case, and numbers, since libraries write 3 as 3.0 or 3.000e+00."""
    with contextlib.suppress(ValueError):
        if "_" not in label and (number := float(label.replace(",", "."))).is_integer():
            return str(int(number))
    return unicodedata.normalize("NFC", label).casefold()


def are_named_by(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Returns whether most of the labels are among the names. The others may be mistakes."""
    known = set(map(spelling, names))
    return 2 * sum(spelling(label) in known for label in labels) > len(labels)


def find_families(headings: Sequence[str], labels: Sequence[str]) -> list[Classes]:
    """Returns sets of headings that differ only in a label or number, like prob_cat, prob_dog."""
    if all(re.fullmatch(r"-?\d+", spelling(label)) for label in labels):
        return [*_numbered_families(headings, [int(spelling(label)) for label in labels])]
    found = []
    for before, after in dict.fromkeys(_label_affixes(headings, labels)):
        pattern = re.compile(f"{re.escape(before)}(.+){re.escape(after)}")
        family = {h: match[1] for h in headings if (match := pattern.fullmatch(h))}
        if (before or after) and len(family) > 1 and are_named_by([*family.values()], labels):
            found.append(family)
    return found


def _label_affixes(headings: Sequence[str], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    for label in filter(None, labels[:_LABELS_TRIED]):
        pattern = re.compile(rf"(|.*[\W_]){re.escape(label)}(|[\W_].*)", re.IGNORECASE)
        yield from ((match[1], match[2]) for h in headings if (match := pattern.fullmatch(h)))


def _numbered_families(headings: Sequence[str], labels: Sequence[int]) -> Iterator[Classes]:
    alike: dict[tuple[str, str], Classes] = collections.defaultdict(dict)
    for heading in headings:
        if match := re.fullmatch(r"(.*?)((?<![^\W_])-\d+|\d+)(\D*)", heading):
            alike[match[1], match[3]][heading] = str(int(match[2]))
    for family in (family for family in alike.values() if len(family) > 1):
        numbers = sorted(map(int, family.values()))
        if numbers in ([*range(len(family))], [*range(1, len(family) + 1)]):
            yield dict(sorted(family.items(), key=lambda item: int(item[1])))
        elif set(labels) <= set(numbers):
            yield family


def class_numbers(
    labels: Sequence[str], names: Sequence[str], path: Path, last: str
) -> tuple[list[int], bool]:
    """Returns each label's class, and whether the labels were positions.

    All are names, or else all are positions: with classes 1, 2 and 10, a "1" may be either.
    `last` is the last row's label.
    """
    by_name = {spelling(name): number for number, name in enumerate(names)}
    by_name = by_name if len(by_name) == len(names) else {}
    by_name |= {name: number for number, name in enumerate(names)}
    keys = [label if label in by_name else spelling(label) for label in labels]
    for number_of in (by_name, {str(number): number for number in range(len(names))}):
        if all(label in number_of for label in keys):
            return [number_of[label] for label in keys], number_of is not by_name

    if "" in labels:
        raise InputError(f"{path} has rows with no label. Fill them in, or remove them.")
    unknown = [label for label, key in zip(labels, keys, strict=True) if key not in by_name]
    worst = max(
        unknown, key=lambda k: (1, 0) if not spelling(k).isdecimal() else (0, int(spelling(k)))
    )
    raise InputError(
        f"{path} has the label {worst!r}, which heads no column (the nearest is "
        f"{nearest(worst, names)!r}). Make every label a heading, or every label a position "
        f"from 0 to {len(names) - 1}."
        + (" If its last row is a total, remove that row." if worst == last else "")
    )
