"""Images or vectors in an `.npz`, taken as they are."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ensmix.core.dataset import Split
from ensmix.core.errors import InputError, some_of
from ensmix.data.arrays import Pair, read_pairs
from ensmix.data.images.in_memory import group_names, label_names
from ensmix.data.images.listing import in_natural_order
from ensmix.data.images.pixels import as_images
from ensmix.data.source import Source
from ensmix.data.splits import split_to_test_on, stratified_split

_TEST_SHARE = 0.15


@dataclasses.dataclass(frozen=True, kw_only=True)
class ArrayFile(Source):
    """The arrays `x_SPLIT`, `y_SPLIT`, and any `groups_SPLIT` and `class_names`.

    Without a test split, 15% of the training examples are held out for one.
    """

    short_name = "arrays"

    path: str
    """An `.npz` of images of one size, or of vectors `[N, D]`."""

    def read(self) -> tuple[Mapping[str, Split], Sequence[str]]:
        pairs, given = read_pairs(Path(self.path).expanduser())
        if len({pair.split for pair in pairs} | {"train"}) != len(pairs):
            found = some_of([pair.name for pair in pairs])
            raise InputError(f"{self.path} has {found}. Give x_train, and each split once.")
        labels = {p.split: label_names(p.labels, given, len(p.inputs), self._of(p)) for p in pairs}
        names = in_natural_order({*labels["train"]})
        if given is not None:
            names = label_names(np.arange(given.size), given, given.size, self.path)
        if len(names) < 2 or len({*names}) < len(names):
            raise InputError(f"{self.path} has the classes {some_of(names)}. Give two that differ.")
        splits = {pair.split: self._split(pair, labels[pair.split], names) for pair in pairs}
        if "test" not in splits:
            size = round(_TEST_SHARE * len(splits["train"]))
            splits["test"], splits["train"] = stratified_split(splits["train"], size, self.seed)
        return splits, names

    def test_split(self, names: Sequence[str]) -> Split:
        """Returns the split that is best to test on, for a model that has the classes `names`."""
        pairs, given = read_pairs(Path(self.path).expanduser())
        chosen = split_to_test_on({pair.split for pair in pairs})
        pair = next(pair for pair in pairs if pair.split == chosen)
        are_positions = pair.labels.dtype.kind in "biuf" and not all(map(str.isdecimal, names))
        given = np.array(names) if given is None and are_positions else given
        labels = label_names(pair.labels, given, len(pair.inputs), self._of(pair))
        return self._split(pair, labels, names)

    def _split(self, pair: Pair, labels: Sequence[str], names: Sequence[str]) -> Split:
        inputs, origin = pair.inputs, self._of(pair)
        if unknown := sorted({*labels} - {*names}):
            raise InputError(
                f"{origin} has classes that training lacks: {some_of(unknown)}. Leave them out."
            )
        number, groups = {name: position for position, name in enumerate(names)}, pair.groups
        if groups is not None and groups.dtype.kind not in "iu":
            groups = np.array(group_names(groups, len(inputs), origin, None))
        inputs = as_images(inputs, origin, is_stack=True) if inputs.ndim > 2 else inputs
        return Split(inputs, np.array([number[label] for label in labels]), groups)

    def _of(self, pair: Pair) -> str:
        return f"{pair.name} of {self.path}"
