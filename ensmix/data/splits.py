"""The names of splits, and seeded, stratified subsets."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from ensmix.core.dataset import FITTING_SPLITS, Split

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("calib", "calibration"), "calibration"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PART_OF_THE_TEST = "labels?|masks?|annotations?|gt|images?|(meta)?data|set"
_FURTHER_TEST = re.compile(rf"test_(?!(?:{_PART_OF_THE_TEST})$)(?P<name>\w[\w-]*)", re.IGNORECASE)


def name_splits(given: Iterable[str]) -> dict[str, str]:
    """Maps each name that is a split's to that split. test_NAME is one only beside a test split."""
    names = [*given]
    usual = {name: SPLIT_NAMES[name.lower()] for name in names if name.lower() in SPLIT_NAMES}
    matches = filter(None, map(_FURTHER_TEST.fullmatch, names if "test" in usual.values() else ()))
    return usual | {match[0]: f"test_{match['name']}" for match in matches}


def is_a_test(split: str) -> bool:
    return split not in FITTING_SPLITS


def split_to_test_on(given: Collection[str]) -> str:
    """Returns the split among `given` that a model is least likely to have seen."""
    best = ("test", *sorted(filter(is_a_test, given)), *FITTING_SPLITS[::-1])
    return next(name for name in best if name in given)


def subset(split: Split, size: int | None, seed: int) -> Split:
    """Returns a stratified subset of at most `size` examples, or all if `size` is None."""
    return split if size is None else stratified_split(split, size, seed)[0]


def stratified_split(split: Split, size: int, seed: int) -> tuple[Split, Split]:
    """Returns `size` examples with the classes in their overall proportions, and the rest."""
    # RandomState's stream is frozen, so a split is the same under every version of NumPy.
    shuffled = np.random.RandomState(seed).permutation(len(split))
    labels = split.labels[shuffled]
    counts = np.bincount(labels)

    # Spread each class evenly over [0, 1]; any prefix of that line is then stratified.
    rank_in_class = np.empty(len(labels))
    rank_in_class[np.argsort(labels, kind="stable")] = np.concatenate(
        [np.arange(count) for count in counts]
    )
    order = shuffled[np.argsort((rank_in_class + 0.5) / counts[labels], kind="stable")]
    return split.take(np.sort(order[:size])), split.take(np.sort(order[size:]))
