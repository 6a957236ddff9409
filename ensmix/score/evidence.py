"""Checks a reading against all else that the file says."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ensmix.core.errors import InputError, some_of
from ensmix.metrics import LabelledPredictions
from ensmix.score.columns import Columns, Words
from ensmix.score.headings import class_numbers, spelling

_STANDARD_ERRORS, _SAMPLED = 3, 1000
_FEWEST_STEPS = 10  # Fewer could all descend by chance.
_ROUNDING, _MOST_DISAGREEING = 0.011, 0.005
_OF_A_CLASS = re.compile(
    r"((^|.*[\W_])(p\d*|y|yhat)($|[\W_])|.*(prob|score|conf|pred|logit|output|risk|sigmoid))"
    r"(?!.*(time|sec|ms$|latency))"
)
_OF_A_RANK = re.compile("top|rank", re.IGNORECASE)


def are_sorted(values: np.ndarray) -> bool:
    """Returns whether all rows of `[N, C]` descend or all ascend, though they differ."""
    steps = np.diff(values, axis=1)
    is_one_way = (steps <= 0).all() or (steps >= 0).all()
    return bool(is_one_way and np.count_nonzero(steps) >= _FEWEST_STEPS and np.ptp(values, 0).any())


def tell_the_labels(values: np.ndarray, labels: np.ndarray) -> bool:
    """Returns whether the columns are higher for their own class, as sorted ones would not be."""
    centred = values - values.mean(axis=0)
    own = centred[np.arange(len(labels)), labels]
    return bool(own.sum() > _STANDARD_ERRORS * own.std() * len(own) ** 0.5)


def are_ranks(
    columns: Columns, classes: Mapping[str, str], labels: Words, predicted: str | None
) -> bool:
    """A model that always gives one class has sorted rows too, so the labels have the last word."""
    if len(classes) < 2 or not are_sorted(columns.sample(*classes).T):
        return False
    if predicted is not None:
        return len(columns.words[predicted].distinct) > 1
    try:
        numbers, are_positions = class_numbers(
            labels.distinct, [*classes.values()], columns.path, ""
        )
    except InputError:
        return True
    if not (are_positions or all(map(str.isdecimal, classes.values()))):
        return False  # They have the names of the classes.
    of_rows = np.array(numbers)[labels.of_row[columns.sampled]]
    is_headed = any(map(_OF_A_RANK.search, classes))
    return is_headed or not tell_the_labels(columns.sample(*classes).T, of_rows)


def check_arrays(found: LabelledPredictions, said: np.ndarray | None, path: Path) -> None:
    """Makes the same checks of an `.npz`. `said` are its predicted classes, if it has them."""
    rows = slice(None, None, 1 + len(found.labels) // _SAMPLED)
    some, labels = found.probs[rows], found.labels[rows]
    is_given = said is not None and said.dtype.kind in "iu" and said.shape == found.labels.shape
    if said is not None and is_given:
        are_classes = np.isin(said, np.arange(some.shape[1])).all()
        if not are_classes or _disagreements(found.probs, said):
            raise InputError(
                f"The predicted classes in {path} are not the top classes of its other array. "
                "Put each class in its own column or, if they are, drop the predicted classes."
            )
    elif are_sorted(some) and not tell_the_labels(some, labels):
        raise InputError(
            f"Every row in {path} is sorted, so its columns are ranks and not classes. Put each "
            "class in its own column. If they are, add the predicted classes as pred."
        )


def check(
    found: LabelledPredictions,
    names: Sequence[str],
    headings: Sequence[str],
    columns: Columns,
    predicted: str | None,
) -> None:
    """Refuses to take these columns for classes if the predictions or the labels contradict it."""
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
    is_named = _OF_A_CLASS.match(spelling(heading)) or names[1] in spelling(heading)
    if lead < -noise:
        return f"is higher in the rows of class {first}. If it is that class's, head it {first}"
    if values.min() >= 0.5 and not labels.all():
        return "always favours one class. If it is the predicted class's, add a column pred_label"
    return None if is_named or lead > noise else "says nothing of the labels"
