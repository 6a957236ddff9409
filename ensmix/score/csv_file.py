"""Predictions in a CSV: of every class, of one class of two, or of the top class alone."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensmix.core.errors import InputError, some_of
from ensmix.io.delimited import normalise_heading
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.checks import are_percentages
from ensmix.metrics.figures import validate_predictions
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

_NO_AND_YES = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))
_STANDARD_ERRORS = 3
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

    used, confidence = [*classes], confidence_column(columns)
    if len(classes) > 1:
        saved = _read_every_class(columns, labels, classes, logits)
    elif predicted and confidence and used in ([], [confidence]) and not (given or logits):
        used = [predicted, confidence]
        saved = _read_top_class(columns, labels, predicted, confidence)
    elif used:
        saved = _read_one_class(columns, labels, used[0], logits)
        if not given:
            _refuse_another_meaning(saved, used[0], path)
    else:
        raise InputError(
            f"{path} has no column for each class. Give one each, or else the columns pred_label "
            f"and confidence, without `logits`. {REMEDY}"
        )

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
    columns: Columns, labels: Words, heading: str, logits: bool
) -> SavedPredictions:
    """Reads a lone column as the class, of two, that its heading names, or else that means yes."""
    found = sorted(set(map(spelling, labels.distinct)))
    named = [n for n in found if re.search(rf"(^|[\W_]){re.escape(n)}($|[\W_])", spelling(heading))]
    pairs = [pair for pair in _NO_AND_YES if set(found) <= set(pair)]
    if len(named) == 1 and len(found) == 2:
        pairs = [(next(name for name in found if name != named[0]), named[0])]
    if not pairs or (named and pairs[0][1] not in named):
        raise InputError(
            f"{columns.path} has the labels {some_of(labels.distinct)}, and only the column "
            f"{heading}. Give a column for each class. Of two classes one is enough, if its "
            "heading is that class's name or the labels are 0 and 1."
        )
    second = columns.take([heading])[:, 0]
    return _read_second_class(second, labels, pairs[0], heading, columns.path, logits=logits)


def _refuse_another_meaning(saved: SavedPredictions, heading: str, path: Path) -> None:
    """A lone column may be the first class's probability, or that of the predicted class."""
    found, (first, second) = saved.predictions, saved.class_names
    assert isinstance(found, LabelledPredictions)
    values, labels = found.probs[:, 1], found.labels
    noise = values.std() * labels.std() * len(labels) ** 0.5
    if (values - values.mean()) @ labels < -_STANDARD_ERRORS * noise - 1e-6:
        doubt = f"is higher in the rows of class {first}. If it is that class's, head it {first}"
    elif values.min() >= 0.5 and not labels.all():
        doubt = "always favours one class. If it is the predicted class's, add a column pred_label"
    else:
        return
    raise InputError(
        f"The column {heading} of {path} {doubt}. If it really is the probability of class "
        f"{second}, give `class_columns={heading!r}`."
    )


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
    confidence = columns.take([heading])[:, 0]
    # Of two classes, the predicted one has at least a half. Less must be one class's own.
    if len(names) == 2 and confidence.min() < 0.5:
        pair = sorted(names.tolist(), key=lambda name: name != said[confidence.argmin()])
        is_second = said == pair[1]
        if confidence[~is_second].max() <= confidence[is_second].min(initial=1):
            return _read_second_class(confidence, labels, pair, heading, columns.path, logits=False)
    if (wrong := ~((confidence >= 0) & (confidence <= 1 + 1e-6))).any():
        raise InputError(
            f"{columns.path} has {confidence[wrong][0]:g} as the {heading} of row "
            f"{wrong.argmax()}. Give a probability from 0 to 1, or a percentage with its sign %."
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
