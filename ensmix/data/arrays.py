"""Labelled inputs as named arrays: in an `.npz`, or in memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ensmix.core.dataset import Split
from ensmix.core.errors import InputError, some_of
from ensmix.data.splits import SPLIT_NAMES, name_splits, split_to_test_on
from ensmix.io.archives import read_arrays
from ensmix.io.console import logger

Arrays = Mapping[str, ArrayLike]

_PAIRS = {
    **{(inputs, "labels"): "train" for inputs in ("images", "inputs", "data")},
    ("x", "y"): "train",
    **{(f"x_{name}", f"y_{name}"): split for name, split in SPLIT_NAMES.items()},
    **{(f"{name}_images", f"{name}_labels"): split for name, split in SPLIT_NAMES.items()},
}


class Pair(NamedTuple):
    name: str
    """The name of the array of inputs."""
    split: str
    inputs: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None


def read_pairs(given: Path | Arrays) -> tuple[list[Pair], np.ndarray | None]:
    """Finds the inputs and labels by their usual names, and any array `class_names`."""
    named = read_arrays(given) if isinstance(given, Path) else given
    arrays = {name.lower(): np.asarray(array) for name, array in named.items()}
    splits = name_splits(name[2:] for name in named if name.lower().startswith("x_"))
    further = {(f"x_{name}".lower(), f"y_{name}".lower()): split for name, split in splits.items()}
    pairs = [
        Pair(x, split, arrays[x], arrays[y], _groups_beside(y, arrays))
        for (x, y), split in (_PAIRS | further).items()
        if x in arrays and y in arrays
    ]
    if not pairs:
        raise InputError(
            f"{origin_of(given)} holds the arrays {list(arrays)}. Name them images and labels, or "
            "x_train, y_train, x_test and y_test."
        )
    used = {pair.name for pair in pairs}
    if unused := [x for x in arrays if re.search("^x_|_images$", x) and x not in used]:
        logger.warning(
            f"These arrays are left out: {some_of(unused)}. Each x_SPLIT needs its y_SPLIT, and a "
            "further test set, x_test_NAME, needs an x_test beside it."
        )
    return pairs, arrays.get("class_names")


def _groups_beside(labels: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """Finds groups beside labels, groups_test beside y_test, and test_groups beside test_labels."""
    return arrays.get(re.sub(r"^y(?=_|$)|labels$", "groups", labels))


def read_test_split(given: Path | Arrays) -> Split:
    """Returns the inputs and labels that are best to test on, unchanged."""
    pairs, _ = read_pairs(given)
    chosen = split_to_test_on({pair.split for pair in pairs})
    return next(Split(pair.inputs, pair.labels) for pair in pairs if pair.split == chosen)


def origin_of(given: Path | Arrays) -> str:
    """Returns the name that messages use for the data."""
    return str(given) if isinstance(given, Path) else "The data"
