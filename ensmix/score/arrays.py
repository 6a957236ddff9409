"""Saved predictions as arrays, and how they are read from an `.npz`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensmix.core.dataset import are_many_small_sets
from ensmix.core.errors import InputError, some_of
from ensmix.io.archives import read_arrays
from ensmix.io.delimited import find_headings, require_heading
from ensmix.io.paths import decode_text
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.checks import axes_order
from ensmix.metrics.figures import validate_predictions
from ensmix.score import evidence, headings

MOST_CLASSES = 25_000
_PROBS = ("probs", "probabilities", "prob", "proba", "y_prob", "y_proba")


class TopOnly(NamedTuple):
    """Each example's label, its predicted class, and the probability of that class alone."""

    labels: np.ndarray
    classes: np.ndarray
    confidence: np.ndarray

    def padded(self, num_classes: int) -> LabelledPredictions:
        """Gives the other classes 0, which is enough for a report's plots, but for no figure."""
        probs = np.zeros((len(self.labels), num_classes))
        probs[np.arange(len(probs)), self.classes] = self.confidence.clip(1e-300)
        return LabelledPredictions(probs=probs, member_probs=probs[:, None], labels=self.labels)


@dataclasses.dataclass(frozen=True)
class SavedPredictions:
    predictions: LabelledPredictions | TopOnly
    class_names: Sequence[str]
    notes: Sequence[str] = ()
    """Notes on how the file was read, where that may not be obvious."""
    group_names: Sequence[str] = ()


def to_two_columns(second: np.ndarray, logits: bool) -> np.ndarray:
    return np.stack([np.zeros_like(second) if logits else 1 - second, second], axis=1)


def check_classes(count: int, path: Path) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"{path} has {count:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check that it has a row for each example."
        )


@contextlib.contextmanager
def prefix_errors(path: Path, hint: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}{hint}") from error


def read_npz(path: Path, logits: bool, label: str | None) -> SavedPredictions:
    arrays, notes = read_arrays(path), []
    names = {
        "logits": find_headings(arrays, ["logits"]),
        "probs": [] if logits else find_headings(arrays, _PROBS),
    }
    kinds = [kind for kind in names if names[kind]]
    found = [require_heading("`label_column`", label, arrays, path)] if label else []
    found = found or (["labels"] if "labels" in arrays else find_headings(arrays, headings.LABELS))
    if len(found) != 1 or len(kinds) != 1:
        raise InputError(
            f"{path} holds the arrays {list(arrays)}. Give it labels, and either probs or logits. "
            "`logits` chooses the second where there are both."
        )
    kind, labels = kinds.pop(), arrays[found[0]]
    values = arrays.pop(names[kind][0])
    if labels.dtype.kind in "US":
        raise InputError(f"{path} has text as {found[0]}. Give each class's position, from 0.")
    if values.shape in ((labels.size,), (labels.size, 1)) and values.dtype.kind == "f":
        values = to_two_columns(values.ravel(), kind == "logits")
        notes.append(f"{kind} has one value for each example, which is taken to be class 1's.")
    with prefix_errors(path, ""):
        order = axes_order(values, labels, are_probs=kind == "probs")
    if order != tuple(sorted(order)):
        notes.append(
            f"{kind} has the shape {values.shape}, and agrees with the labels only if the examples "
            f"are on axis {order[0]} and the classes on axis {order[-1]}. It is read in that way."
        )
        values = values.transpose(order)
    check_classes(values.shape[-1] if values.ndim else 0, path)
    with prefix_errors(path, ""):
        saved = validate_predictions(labels, **{kind: values}, overwrite=True)
        if kind == "probs" and "member_probs" in arrays:
            # A run's own file. Its predictor may do more than average the members.
            members = validate_predictions(labels, probs=arrays["member_probs"]).member_probs
            if members.shape[::2] != values.shape:
                raise InputError("probs and member_probs differ in shape. Drop one of them.")
            saved = dataclasses.replace(saved, probs=saved.member_probs[:, 0], member_probs=members)
    guesses = [name for name in find_headings(arrays, headings.PREDICTED) if name != found[0]]
    if "member_probs" not in arrays:
        evidence.check_arrays(saved, arrays[guesses[0]] if guesses else None, path)
    class_names, group_names = [str(number) for number in range(saved.probs.shape[1])], []
    if (groups := arrays.get("groups")) is not None:
        if groups.size != len(saved.labels):
            raise InputError(f"{path} has {groups.size:,} groups. Give one for each example.")
        distinct, numbers = np.unique(groups, return_inverse=True)
        if are_many_small_sets(len(distinct), len(numbers)):  # A report names no patient.
            groups, group_names = numbers, [f"group {n + 1}" for n in range(len(distinct))]
        elif groups.dtype.kind not in "iu" or groups.min() < 0:
            texts = distinct.tolist()
            groups = numbers
            group_names = [
                decode_text(t, None, path) if type(t) is bytes else str(t) for t in texts
            ]
        saved = dataclasses.replace(saved, groups=groups.ravel())
        named = some_of(group_names or [*map(str, np.unique(groups))])
        notes.append(f"It has figures for each of these groups too, in their order: {named}.")
    return SavedPredictions(saved, class_names, notes, group_names)
