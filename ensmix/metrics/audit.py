"""Finds likely wrong labels, near-duplicates and outliers among labelled images."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np

from ensmix.core.dataset import Dataset, role_of
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.copies import NEAR_COPY, SAME_PICTURE, near_copies
from ensmix.metrics.neighbours import comparable, nearest_pairs

Problem = Literal["label", "duplicate", "outlier"]

_LEAST_PLAUSIBLE_LABEL = 0.15
_OUTLIER_DEVIATIONS = 3.5
_DEVIATIONS_IN_A_MAD = 1.4826


@dataclasses.dataclass(frozen=True)
class Suspect:
    """An image that a person should look at."""

    file: str
    """The image's path from the data's folder, or from the table's."""
    problem: Problem
    label: str
    suggestion: str
    """The likeliest other class for a wrong label, or the other file for a duplicate."""
    score: float
    """Higher is worse: the chance of another class, the cosine, or deviations from the median."""


def suspects(
    parts: Sequence[LabelledPredictions], vectors: np.ndarray, class_names: Sequence[str]
) -> list[Suspect]:
    """Returns the suspects by problem, worst first.

    Each prediction must be by a model that did not see the image. `vectors` are the encoder's
    vectors of all the `parts`, in their order.
    """
    files = [file for part in parts for file in np.asarray(part.files).tolist()]
    probs, labels, distances = (
        np.concatenate(arrays)
        for arrays in zip(*((p.probs, p.labels, p.scores["distance"]) for p in parts), strict=True)
    )
    rows, is_doubted = np.arange(len(labels)), _doubted(probs, labels)
    of_label, probs[rows, labels] = probs[rows, labels].astype(np.float64), -1
    rivals = [class_names[c] for c in probs.argmax(axis=1)]
    other, cosine, is_copy = _duplicates(vectors, labels)
    # The median and its absolute deviation are used since the outliers do not move them.
    excess = distances - np.median(distances)
    deviations = excess / max(_DEVIATIONS_IN_A_MAD * np.median(np.abs(excess)), 1e-6)

    found: list[Suspect] = []
    for problem, is_suspect, score, suggestions in (
        ("label", is_doubted, 1 - of_label, rivals),
        ("duplicate", is_copy, cosine.clip(max=1), [files[n] for n in other]),
        ("outlier", deviations > _OUTLIER_DEVIATIONS, deviations, [""] * len(rows)),
    ):
        ranked = np.argsort(-score, kind="stable")
        found += [
            Suspect(files[n], problem, class_names[labels[n]], suggestions[n], float(score[n]))  # type: ignore[arg-type]
            for n in ranked[is_suspect[ranked]]
        ]
    return found


def _doubted(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns whether each label gets far less probability than is usual in its class.

    That must also be so as if all classes were equally common, or a rare one would all be doubted.
    """
    counts = np.bincount(labels, minlength=probs.shape[1]).clip(1)
    own = probs[np.arange(len(labels)), labels]
    usual = (np.bincount(labels, own, len(counts)) / counts)[labels]
    balanced = own / counts[labels] / (probs @ (1 / counts))
    return np.maximum(own, balanced) < _LEAST_PLAUSIBLE_LABEL * usual


def _duplicates(vectors: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns each row's most similar earlier row, their cosine, and whether they are copies."""
    pairs = nearest_pairs(comparable(vectors))
    first, order = near_copies(pairs, labels), np.argsort(pairs.cosines)
    other, cosine = np.zeros(len(labels), int), np.zeros(len(labels))
    other[pairs.later[order]], cosine[pairs.later[order]] = (
        pairs.earlier[order],
        pairs.cosines[order],
    )
    return other, cosine, (cosine >= SAME_PICTURE) | (cosine >= NEAR_COPY) & (first == first[other])


def tally(found: Sequence[Suspect], dataset: Dataset) -> dict[str, int]:
    """Counts the images, the suspects of each problem, and the duplicates in two splits."""
    roles = {file: role_of(split) for file, (split, _) in dataset.places().items()}
    pairs = [(one.file, one.suggestion) for one in found if one.problem == "duplicate"]
    return {
        "count": sum(map(len, dataset.splits.values())),
        **{problem: sum(one.problem == problem for one in found) for problem in get_args(Problem)},
        "across_splits": sum(roles[one] != roles[other] for one, other in pairs),
    }


def worst(found: Iterable[Suspect], most: int) -> list[Suspect]:
    """Keeps the first `most` suspects of each problem."""
    seen, kept = collections.Counter[str](), []
    for suspect in found:
        seen[suspect.problem] += 1
        if seen[suspect.problem] <= most:
            kept.append(suspect)
    return kept
