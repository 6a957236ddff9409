"""A data set, and what a run remembers of it. Reading one does not import JAX."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ensmix.core.lazy_images import LazyImages, Levels

if TYPE_CHECKING:
    from jaxtyping import Array, Float

FITTING_SPLITS = ("train", "validation", "calibration")
"""Those that something may learn from."""
_IMAGES_TO_NORMALISE_BY = 1024
_SKETCH_SIZE = 32


@dataclasses.dataclass(frozen=True)
class Split:
    """Inputs (uint8 images `[N, H, W, channels]` or float vectors `[N, D]`) and their labels.

    `groups` is any other attribute of each example. A source may give numbers or names; they are
    numbered from 0, in sorted order, when it is loaded. Examples with the same number in `units`,
    such as one patient's, are not independent.
    """

    inputs: np.ndarray | LazyImages
    labels: np.ndarray
    groups: np.ndarray | None = None
    units: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Split:
        groups, units = (None if a is None else a[rows] for a in (self.groups, self.units))
        inputs = self.inputs
        chosen = inputs.subset(rows) if isinstance(inputs, LazyImages) else inputs[rows]
        return Split(chosen, self.labels[rows], groups, units)

    @property
    def files(self) -> np.ndarray | None:
        """The name of each image, if they have any."""
        if isinstance(images := self.inputs, LazyImages) and images.names:
            return np.array([images.name(row) for row in range(len(images))])
        return None

    @property
    def groups_or_labels(self) -> np.ndarray:
        return self.labels if self.groups is None else self.groups


def checksum(*splits: Split) -> str:
    value = 0
    for split in splits:
        if isinstance(inputs := split.inputs, LazyImages):
            value, inputs = zlib.crc32(inputs.identity.encode(), value), inputs.marks
        for array in (inputs, split.labels):
            value = zlib.crc32(np.ascontiguousarray(array).data, value)
    return f"crc32:{value:08x}"


def sketch(split: Split) -> tuple[str, ...]:
    """A few of its images' digests, if they have any: enough to know the split again."""
    if not isinstance(images := split.inputs, LazyImages) or images.digests is None:
        return ()
    return tuple(f"{mark:016x}" for mark in np.unique(images.marks)[:_SKETCH_SIZE].tolist())


def to_float(inputs: Array) -> Float[Array, ...]:
    """Stored inputs as augmentations and predictors take them: uint8 pixels become [0, 1]."""
    floats = inputs.astype(np.float32)
    return floats / 255 if inputs.dtype == np.uint8 else floats


@dataclasses.dataclass(frozen=True)
class Preprocess:
    """Normalises the last axis by the training inputs' own mean and deviation."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def fit(cls, inputs: np.ndarray | LazyImages) -> Self:
        if isinstance(inputs, LazyImages):
            inputs = inputs[:: -(-len(inputs) // _IMAGES_TO_NORMALISE_BY)]
        width = inputs.shape[-1]
        total, squares = np.zeros(width), np.zeros(width)
        # In pieces, since a float64 copy of CIFAR would take 1.2 GB.
        for piece in np.array_split(inputs, min(len(inputs), 1 + inputs.size // 2**18)):
            rows = piece.reshape(-1, width).T.astype(np.float64, order="C")
            total += rows.sum(axis=1)
            squares += np.einsum("cn,cn->c", rows, rows)
        count = inputs.size // width
        unit = 255 if inputs.dtype == np.uint8 else 1
        mean = total / count / unit
        std = np.sqrt(np.maximum(squares / count / unit**2 - mean**2, 0))
        return cls(tuple(mean.tolist()), tuple(np.where(std > 1e-6, std, 1).tolist()))

    def __call__(self, inputs: Float[Array, "... D"]) -> Float[Array, "... D"]:
        mean, std = (np.array(v, np.float32, ndmin=inputs.ndim) for v in (self.mean, self.std))
        return (inputs - mean) / std


IMAGENET = Preprocess(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
UNCHANGED = Preprocess(mean=(0,), std=(1,))


@dataclasses.dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    """All that a trained model needs to know of its data. It is stored with the run."""

    class_names: tuple[str, ...]
    input_shape: tuple[int, ...]
    input_dtype: str
    preprocess: Preprocess
    counts: dict[str, int]
    checksum: str
    """Of the `FITTING_SPLITS`, so that a run never resumes on other data."""
    group_names: tuple[str, ...] = ()
    cropped: bool = False
    """Whether images were cut to their centres, not stretched, to reach `input_shape`."""
    notes: tuple[str, ...] = ()
    """What its source had to tell the user."""
    trained_on: tuple[str, ...] = ()
    """The `sketch` of the training split."""
    levels: Levels = "full"
    """How images of more than 8 bits were decoded."""

    @property
    def is_of_photos(self) -> bool:
        """Whether its inputs were pictures of any size, which were decoded to `input_shape`."""
        return bool(self.trained_on)

    def has_trained_on_some_of(self, split: Split) -> bool:
        """It is sure to notice the whole training split, and likely to notice a tenth."""
        marks = np.array([int(mark, 16) for mark in self.trained_on], np.uint64)
        images = split.inputs
        return isinstance(images, LazyImages) and bool(np.isin(marks, images.marks).any())

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        preprocess, levels = stored["preprocess"], stored.get("levels", "full")
        return cls(
            class_names=tuple(stored["class_names"]),
            input_shape=tuple(stored["input_shape"]),
            input_dtype=stored["input_dtype"],
            preprocess=Preprocess(tuple(preprocess["mean"]), tuple(preprocess["std"])),
            counts=stored["counts"],
            checksum=stored["checksum"],
            group_names=tuple(stored["group_names"]),
            cropped=stored.get("cropped", False),
            notes=tuple(stored.get("notes", ())),
            trained_on=tuple(stored.get("trained_on", ())),
            levels=(levels[0], levels[1]) if isinstance(levels, list) else levels,
        )


class Row(NamedTuple):
    file: str
    """Its path from the data's folder, or from the table's. An array's is like x_train[3]."""
    label: str
    digest: str
    """Of its file, by which it is known again under another name."""


@dataclasses.dataclass(frozen=True)
class Earlier:
    """What a run that has begun stored of its data, by which that is read again in the same way."""

    info: DatasetInfo
    rows: Mapping[str, list[Row]]
    """As `Dataset.rows` gave them. Version 0.1 stored none."""

    @property
    def has_first_rules(self) -> bool:
        """Whether version 0.1 found its photos. No later one decodes them to "full" levels."""
        return self.info.levels == "full"


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Named splits: "train", "test", "validation" when one is held out, and any further tests."""

    splits: Mapping[str, Split]
    info: DatasetInfo
    out_of_domain: Mapping[str, Split] = dataclasses.field(default_factory=dict)
    """For each split, the examples of the classes that were left out."""

    def rows(self) -> dict[str, list[Row]]:
        """Each row of each split. It is empty if the inputs have no names."""
        classes = self.info.class_names
        return {
            name: [
                Row(images.name(row), classes[split.labels[row]], f"{mark:016x}")
                for row, mark in enumerate(images.marks)
            ]
            for name, split in self.splits.items()
            if isinstance(images := split.inputs, LazyImages) and images.names
        }
