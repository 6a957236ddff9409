"""A data set, its folds, and the facts that a run stores about it. Nothing here imports JAX."""

from __future__ import annotations

import dataclasses
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float

Levels = tuple[float, float] | Literal["own", "full"]
"""The values that are black and white in an image of more than 8 bits.

"own" finds them in each image. "full" is the whole range that the image's file could hold.
"""
FITTING_SPLITS = ("train", "validation", "calibration")
"""The splits that a model or a predictor may learn from."""
_IMAGES_TO_NORMALISE_BY = 1024
_FEWEST_UNITS, _LARGEST_UNIT, _MANY_SETS = 15, 50, 50


@dataclasses.dataclass(frozen=True, eq=False)
class LazyImages:
    """Stands in for a uint8 array `[N, H, W, channels]` that may not fit in memory."""

    dtype: ClassVar[np.dtype] = np.dtype(np.uint8)
    ndim: ClassVar[int] = 4

    read: Callable[[int], np.ndarray]
    """A function that reads the image with a given key. Several threads call it at once."""
    keys: np.ndarray
    """One whole number for each image."""
    image_shape: tuple[int, ...]
    identity: str
    """A string that changes whenever the images would. It stands for them in checksums."""
    names: Sequence[str] = ()
    """The name that reports use for the image with each key."""
    digests: np.ndarray | None = None
    """A uint64 hash of the image with each key. With it, a checksum covers only its own rows."""
    levels: Levels = "full"
    """The levels that the images were decoded with. New images must use the same."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.image_shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape)

    @property
    def marks(self) -> np.ndarray:
        """A number for each row that, with `identity`, tells it from any other image."""
        return self.keys if self.digests is None else self.digests[self.keys]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Any) -> np.ndarray:
        """Reads these rows. One that occurs twice, as in a tiled batch, is read once."""
        keys = self.keys[rows]
        distinct, position = np.unique(keys, return_inverse=True)
        images = np.empty((len(distinct), *self.image_shape), np.uint8)
        for image, key in zip(images, distinct.tolist(), strict=True):
            image[:] = self.read(key)
        return images[position.reshape(np.shape(keys))]

    def name(self, row: int) -> str:
        return self.names[self.keys[row]] if self.names else f"row {row}"

    def subset(self, rows: np.ndarray) -> Self:
        """Returns these rows without reading them."""
        return dataclasses.replace(self, keys=self.keys[rows])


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
        """The name of each image, if the images have names."""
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


def role_of(split: str) -> str:
    """Test sets may share units and pictures with each other, since nothing learns from them."""
    return split if split in FITTING_SPLITS else "test"


def are_many_small_sets(sets: int, examples: int) -> bool:
    """Tells units, such as patients, from a few large groups, such as sites."""
    return sets >= _MANY_SETS or (sets >= _FEWEST_UNITS and examples <= _LARGEST_UNIT * sets)


def to_float(inputs: Array) -> Float[Array, ...]:
    """Converts stored inputs for augmentations and predictors: uint8 pixels become [0, 1]."""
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


@dataclasses.dataclass(frozen=True)
class Bursts:
    """The evidence that photos have look-alikes, which would flatter a model if held out."""

    photos: int
    scenes: int
    accuracy_beside_look_alikes: float
    """The accuracy of a linear model on held-out photos, if it has seen the rest of the scene."""
    accuracy_on_new_scenes: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    """The facts that a trained model needs about its data. They are stored with the run."""

    class_names: tuple[str, ...]
    input_shape: tuple[int, ...]
    input_dtype: str
    preprocess: Preprocess
    counts: dict[str, int]
    checksum: str
    """The checksum of the `FITTING_SPLITS`, so that a run never resumes on other data."""
    group_names: tuple[str, ...]
    is_of_photos: bool
    """Whether the inputs were pictures of any size, which were decoded to `input_shape`."""
    cropped: bool
    """Whether images were cut to their centres, not stretched, to reach `input_shape`."""
    levels: Levels
    """The levels that images of more than 8 bits were decoded with."""
    notes: tuple[str, ...]
    """The source's notes for the user. They may name files."""
    warnings: tuple[str, ...]
    """The `summary` of each note that is a `DataWarning`."""
    bursts: Bursts | None


class ImageRow(NamedTuple):
    file: str
    """The path from the data's or the table's folder. An image in an array is like x_train[3]."""
    label: str
    digest: str
    """The digest of the file, which identifies the image if it is renamed."""


@dataclasses.dataclass(frozen=True)
class StoredSplits:
    """The record that a run keeps of its data, so that the data is read the same way again."""

    info: DatasetInfo
    rows: Mapping[str, list[ImageRow]]
    """The rows that `Dataset.rows` gave."""
    units: Mapping[str, list[int]] = dataclasses.field(default_factory=dict)
    """The unit of each of those rows."""
    is_of_this_run: bool = True
    """If not, they are an earlier run's, and a row may move to stay with its unit."""

    def units_by_digest(self) -> dict[str, int]:
        return {
            row.digest: unit
            for split, units in self.units.items()
            for row, unit in zip(self.rows[split], units, strict=True)
        }


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Named splits: "train", "test", "validation" when one is held out, and any further tests."""

    splits: Mapping[str, Split]
    info: DatasetInfo
    out_of_domain: Mapping[str, Split] = dataclasses.field(default_factory=dict)
    """The examples of the classes that were left out, by split."""
    fingerprints: Mapping[str, np.ndarray] | None = None
    """The arrays by which the photos that a model learns from can be recognised."""

    def places(self) -> dict[str, tuple[str, int]]:
        """Returns the split and the row of each named image."""
        splits = self.rows().items()
        return {one.file: (split, row) for split, rows in splits for row, one in enumerate(rows)}

    def rows(self) -> dict[str, list[ImageRow]]:
        """Returns the rows of each split, or nothing if the inputs have no names."""
        classes = self.info.class_names
        return {
            name: [
                ImageRow(images.name(row), classes[split.labels[row]], f"{mark:016x}")
                for row, mark in enumerate(images.marks)
            ]
            for name, split in self.splits.items()
            if isinstance(images := split.inputs, LazyImages) and images.names
        }


class OutOfFold(Split):
    """The training split, where each example is predicted by the model that did not see it."""


@dataclasses.dataclass(frozen=True)
class Folds:
    fold_of: np.ndarray
    """The fold of each training example, numbered from 0."""
    units: np.ndarray
    """The unit of each example. Those of one unit are not independent, and so share a fold."""
    variables: tuple[Any, ...]

    def as_arrays(self) -> dict[str, Any]:
        by_fold = {str(fold): variables for fold, variables in enumerate(self.variables)}
        return {"fold_of": self.fold_of, "units": self.units, "variables": by_fold}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        by_fold = arrays["variables"]
        variables = tuple(by_fold[str(fold)] for fold in range(len(by_fold)))
        return cls(arrays["fold_of"], arrays["units"], variables)
