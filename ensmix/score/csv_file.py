"""Predictions in a CSV: of every class, of one class of two, or of the top class alone."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from ensmix.core.errors import InputError, some_of
from ensmix.io.delimited import normalise_heading
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.checks import are_percentages
from ensmix.metrics.figures import validate_predictions
from ensmix.score import evidence
from ensmix.score.arrays import (
    SavedPredictions,
    TopOnly,
    check_classes,
    prefix_errors,
    to_two_columns,
)
from ensmix.score.columns import Columns, Words
from ensmix.score.headings import (
    REMEDY,
    class_numbers,
    confidence_column,
    find_classes,
    read_table,
    select_classes,
    spelling,
)

Reading = tuple[list[str], Callable[[], SavedPredictions]]
"""The headings that a reading uses, and the function that tries it."""
_NO_AND_YES = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))
_ROUNDING = 0.005
_ROWS = " Rows count from 0, below the header."


def read_csv(
    path: Path, logits: bool, label: str | None, given: Sequence[str], encoding: str | None
) -> SavedPredictions:
    columns, label, predicted = read_table(path, label, encoding)
    labels = columns.words[label]
    if given:
        classes = select_classes(columns, labels.distinct, given)
    else:
        classes = find_classes(columns, labels.distinct, predicted, logits=logits)
    check_classes(len(classes), path)

    readings = [
        *_readings(columns, labels, classes, predicted, logits=logits, is_given=bool(given))
    ]
    if not readings:
        raise InputError(
            f"{path} has no column for each class. Give one each, or else the columns pred_label "
            f"and confidence, without `logits`. {REMEDY}"
        )
    used, saved = _first_that_survives(readings)

    notes = (
        []
        if normalise_heading(label) in ("label", "labels")
        else [f"The true labels are in {label}."]
    )
    if unused := sorted({*columns.headings} - {*used}, key=columns.headings.index):
        notes.append(f"These columns are not used: {some_of(unused)}.")
    if columns.total is not None:
        notes.append(f"The last row has the label {columns.total!r}. It is left out, as a total.")
    return dataclasses.replace(saved, notes=[*notes, *saved.notes])


def _readings(
    columns: Columns,
    labels: Words,
    classes: dict[str, str],
    predicted: str | None,
    *,
    logits: bool,
    is_given: bool,
) -> Iterator[Reading]:
    """Yields each way to read the file. A reading raises an error if the file contradicts it."""
    used = [*classes] or [*filter(None, [confidence_column(columns)])]

    def as_classes() -> SavedPredictions:
        if len(used) > 1:
            saved = _read_every_class(columns, labels, classes, logits)
        else:
            saved = _read_one_class(columns, labels, used[0], predicted, logits)
        if not is_given:
            found = cast(LabelledPredictions, saved.predictions)
            evidence.check(found, saved.class_names, used, columns, predicted)
        return saved

    are_ranks = not is_given and evidence.are_ranks(columns, classes, labels, predicted)
    confidence = confidence_column(columns)
    if are_ranks:
        confidence = used[columns.sample(*used).sum(axis=1).argmax()]
    has_top = are_ranks or used == [confidence]
    if predicted and confidence and has_top and not (is_given or logits):
        yield (
            [predicted, confidence],
            lambda: _read_top_class(columns, labels, predicted, confidence),
        )
    elif are_ranks:
        raise InputError(
            f"In {columns.path}, {some_of(used, 3)} are sorted in every row. So {confidence} is "
            "the top rank's, and not a class's. Head the column of the top class pred, and give "
            "probabilities. If they really are the classes, name them with `class_columns`."
        )
    if used and not are_ranks:
        yield used, as_classes


def _first_that_survives(readings: Sequence[Reading]) -> tuple[list[str], SavedPredictions]:
    """Two readings survive only where they give the same figures."""
    errors = []
    for used, read in readings:
        try:
            return used, read()
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _read_every_class(
    columns: Columns, labels: Words, classes: dict[str, str], logits: bool
) -> SavedPredictions:
    headings, names, notes = [*classes], [*classes.values()], []
    values, last = columns.take(headings), labels.distinct[labels.of_row[-1]]
    numbers, are_positions = class_numbers(labels.distinct, names, columns.path, last)
    if are_positions or headings != names:
        pairs = sorted(zip(numbers, labels.distinct, strict=True))
        meanings = some_of([f"{label} is {headings[number]}" for number, label in pairs], 3)
        notes.append(
            f"Labels are matched by {'position' if are_positions else 'name'}: {meanings}."
        )
    if absent := [headings[number] for number in sorted({*range(len(names))} - {*numbers})]:
        notes.append(f"These columns are taken as classes, but no row has them: {some_of(absent)}.")
    if not logits and are_percentages(values.sum(axis=1)):
        values /= 100
        notes.append("The rows sum to 100, so they are taken as percentages.")
    with prefix_errors(columns.path, _ROWS):
        kind, numbered = "logits" if logits else "probs", np.array(numbers)[labels.of_row]
        return SavedPredictions(
            validate_predictions(numbered, **{kind: values}, overwrite=True), names, notes
        )


def _read_one_class(
    columns: Columns, labels: Words, heading: str, predicted: str | None, logits: bool
) -> SavedPredictions:
    """Reads a lone column as one of two classes: the one that its heading names, that means yes,
    or that is predicted where it is highest."""
    found = sorted(set(map(spelling, labels.distinct)))
    named = [n for n in found if re.search(rf"(^|[\W_]){re.escape(n)}($|[\W_])", spelling(heading))]
    pairs = [pair for pair in _NO_AND_YES if set(found) <= set(pair)]
    if len(found) == 2 and not (named or pairs) and predicted:
        guesses, values = _spellings(columns.words[predicted]), columns.column(heading)
        named = [guesses[values.argmax()]] if guesses[values.argmax()] in found else []
    if len(named) == 1 and len(found) == 2:
        pairs = [(next(name for name in found if name != named[0]), named[0])]
    if not pairs or (named and pairs[0][1] not in named):
        raise InputError(
            f"{columns.path} has the labels {some_of(labels.distinct)}, and only the column "
            f"{heading}. Give a column for each class. Of two classes one is enough, if its "
            "heading is that class's name or the labels are 0 and 1."
        )
    second = columns.column(heading)
    return _read_second_class(second, labels, pairs[0], heading, columns.path, logits=logits)


def _read_second_class(
    second: np.ndarray,
    labels: Words,
    names: Sequence[str],
    heading: str,
    path: Path,
    *,
    logits: bool,
) -> SavedPredictions:
    with prefix_errors(path, _ROWS):
        kind, values = "logits" if logits else "probs", to_two_columns(second, logits)
        found = validate_predictions(
            _spellings(labels) == names[1], **{kind: values}, overwrite=True
        )
    meaning = f"the {'logit' if logits else 'probability'} of class {names[1]}"
    return SavedPredictions(found, names, [f"The column {heading} is taken as {meaning}."])


def _read_top_class(
    columns: Columns, labels: Words, predicted: str, heading: str
) -> SavedPredictions:
    guesses = columns.words[predicted]
    true, said = _spellings(labels), _spellings(guesses)
    names, numbers = np.unique(np.append(true, said), return_inverse=True)
    check_classes(len(names), columns.path)
    if "" in names or not np.isin(said, true).any():
        raise InputError(
            f"{columns.path} has the labels {some_of([*map(repr, labels.distinct)])} and the "
            f"predictions {some_of([*map(repr, guesses.distinct)])}. Name a class in every row of "
            "both, in the same way."
        )
    if {"-1", "0"} <= {*true} and "-1" not in said:
        raise InputError(f"{columns.path} has rows whose label is -1, which is none. Remove them.")
    confidence = columns.column(heading)
    least = 0.5 - _ROUNDING if len(names) == 2 else 0  # Of two classes, the top one has half.
    if (wrong := ~((confidence >= least) & (confidence <= 1 + 1e-6))).any():
        raise InputError(
            f"{columns.path} has {confidence[wrong][0]:g} as the {heading} of row "
            f"{wrong.argmax()}, which cannot be the probability of its top class. Give that from 0 "
            "to 1, or as a percentage with its sign %."
        )
    shown = {spelling(name): name for name in (*guesses.distinct, *labels.distinct)}
    note = (
        f"The column {heading} is taken as the probability of the class in {predicted}. The NLL, "
        "Brier score, SCE, ACE, TACE and temperature need every class's column, and are left out."
    )
    top = TopOnly(numbers[: len(true)], numbers[len(true) :], confidence.clip(max=1))
    return SavedPredictions(top, [shown[name] for name in names], [note])


def _spellings(words: Words) -> np.ndarray:
    return np.array([*map(spelling, words.distinct)])[words.of_row]
