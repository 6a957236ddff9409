"""Checks a reading of a CSV against all else that the file says."""

import re
from collections.abc import Sequence

import numpy as np

from ensmix.core.errors import InputError, some_of
from ensmix.metrics import LabelledPredictions
from ensmix.score.arrays import SavedPredictions
from ensmix.score.columns import Columns, Words
from ensmix.score.headings import are_named_by, class_numbers, spelling

_STANDARD_ERRORS = 3
_FEWEST_STEPS = 10  # Fewer could all descend by chance.
_ROUNDING, _MOST_DISAGREEING = 0.011, 0.005
_OF_A_CLASS = re.compile(r"(^|[\W_])(p\d*|y|yhat)($|[\W_])|prob|score|conf|pred|logit|output|risk")


def are_ranks(
    columns: Columns, headings: Sequence[str], labels: Words, predicted: str | None
) -> bool:
    """Returns whether the columns descend in every row, though no label heads them."""
    if len(headings) < 2 or are_named_by(headings, labels.distinct):
        return False
    steps = np.diff(columns.sample(*headings), axis=0)
    says_one_class = predicted is not None and len(columns.words[predicted].distinct) == 1
    return bool((steps <= 0).all() and (steps < 0).sum() >= _FEWEST_STEPS and not says_one_class)


def check(
    saved: SavedPredictions, headings: Sequence[str], columns: Columns, predicted: str | None
) -> None:
    """Refuses to take these columns for classes if the predictions or the labels contradict it."""
    found, names = saved.predictions, saved.class_names
    assert isinstance(found, LabelledPredictions)
    said = _predicted_classes(columns, predicted, names) if predicted else None
    doubt = None
    if said is None and len(headings) == 1:
        doubt = _doubt_of_a_lone_column(found, headings[0], names)
    elif said is not None and (count := _disagreements(found.probs, said)):
        doubt = f"would give another top class than {predicted} has, in {count:,} rows"
    if doubt:
        meaning = f"the probability of class {names[1]}" if len(headings) == 1 else "the classes"
        raise InputError(
            f"In {columns.path}, {some_of(headings)} {doubt}. If that really is {meaning}, give "
            f"`class_columns={','.join(headings[:50])!r}`."
        )


def _predicted_classes(columns: Columns, heading: str, names: Sequence[str]) -> np.ndarray | None:
    """Returns None if the predictions are named in another way than the classes."""
    guesses = columns.words[heading]
    try:
        numbers, _ = class_numbers(guesses.distinct, names, columns.path, "")
    except InputError:
        return None
    return np.array(numbers)[guesses.of_row]


def _disagreements(probs: np.ndarray, said: np.ndarray) -> int:
    """Counts the rows whose prediction is not their top class, if they are more than a few."""
    second, is_second = probs[:, -1], said == 1
    is_divided = probs.shape[1] == 2 and 0 < is_second.sum() < len(said)
    if is_divided and second[~is_second].max() <= second[is_second].min():
        return 0  # Two classes may be told apart at another threshold than a half.
    count = int((probs[np.arange(len(said)), said] < probs.max(axis=1) - _ROUNDING).sum())
    return count if count > _MOST_DISAGREEING * len(said) else 0


def _doubt_of_a_lone_column(
    found: LabelledPredictions, heading: str, names: Sequence[str]
) -> str | None:
    """It may be the first class's probability, the predicted class's, or no probability at all."""
    values, labels, first = found.probs[:, 1], found.labels, names[0]
    noise = _STANDARD_ERRORS * values.std() * labels.std() * len(labels) ** 0.5 + 1e-6
    lead = (values - values.mean()) @ labels
    is_named = _OF_A_CLASS.search(spelling(heading)) or names[1] in spelling(heading)
    if lead < -noise:
        return f"is higher in the rows of class {first}. If it is that class's, head it {first}"
    if values.min() >= 0.5 and not labels.all():
        return "always favours one class. If it is the predicted class's, add a column pred_label"
    return None if is_named or lead > noise else "says nothing of the labels"
