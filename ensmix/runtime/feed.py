"""Hands each step the examples that its sampler chose."""

from collections.abc import Callable, Generator, Iterator

import jax
import numpy as np

from ensmix.core.dataset import DatasetInfo, LazyImages, Split
from ensmix.core.types import Examples, PyTree
from ensmix.io.machine import thread_map
from ensmix.runtime.devices import Devices

_IMAGES_AT_ONCE = 64
_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE = 16, 2**26


class Feed:
    """Keeps the split on the devices, as it is stored, if it fits in `spare_bytes` on each.

    Then the host sends only indices, for several steps at once. Otherwise each process sends its
    own share of the examples, from memory or as it decodes them.
    """

    def __init__(
        self, split: Split, devices: Devices, spare_bytes: int, workers: int | None = None
    ) -> None:
        self._devices, self._workers = devices, workers
        self._columns: PyTree = {
            "inputs": split.inputs,
            "labels": split.labels,
            "group": split.groups_or_labels,
        }
        self.streams = isinstance(split.inputs, LazyImages)
        self.on_device = not self.streams and split.inputs.nbytes <= spare_bytes
        if self.on_device:
            self._columns = devices.replicate(self._columns)
            self._take_each = jax.jit(
                _take_each, in_shardings=devices.replicated, out_shardings=devices.by_row
            )

    def __call__(self, index: np.ndarray) -> Examples:
        if self.on_device:
            return self._take_each(self._columns, index[None].astype(np.int32))[0]
        return self._devices.shard(self._own_examples(index))

    def batches(
        self, index_of: Callable[[int], np.ndarray], steps: range
    ) -> Generator[Examples, None, None]:
        """Yields each step's examples. It may call `index_of` for a few steps after the last."""
        if self.on_device:
            yield from self._device_batches(index_of, steps)
        elif self.streams:
            shares = thread_map(
                lambda step: self._own_examples(index_of(step)), steps, self._workers, ahead=1
            )
            yield from map(self._devices.shard, shares)
        else:
            yield from (self(index_of(step)) for step in steps)

    def _device_batches(
        self, index_of: Callable[[int], np.ndarray], steps: range
    ) -> Iterator[Examples]:
        inputs = self._columns["inputs"]
        step_bytes = index_of(steps.start).size * inputs.nbytes // len(inputs)
        at_once = np.clip(_MOST_BYTES_AT_ONCE // step_bytes, 1, _MOST_STEPS_AT_ONCE)
        for first in steps[::at_once]:
            indices = np.array([*map(index_of, range(first, first + at_once))], np.int32)
            yield from self._take_each(self._columns, indices)[: steps.stop - first]

    def _own_examples(self, index: np.ndarray) -> Examples:
        return _take(self._columns, self._devices.own_share(index).astype(np.int32))


def abstract_examples(data: DatasetInfo, rows: int, members: int) -> Examples:
    """Returns the shapes and types that a `Feed` gives."""
    inputs: PyTree = jax.ShapeDtypeStruct((rows, members, *data.input_shape), data.input_dtype)
    numbers: PyTree = jax.ShapeDtypeStruct((rows, members), np.int32)
    return Examples(inputs=inputs, labels=numbers, index=numbers, group=numbers)


def read_all(images: np.ndarray | LazyImages, workers: int | None = None) -> np.ndarray:
    """Decodes the images into memory, if they are not there yet."""
    if isinstance(images, np.ndarray):
        return images
    held, size = np.empty(images.shape, images.dtype), _IMAGES_AT_ONCE
    starts = range(0, len(images), size)
    pieces = thread_map(lambda start: images[start : start + size], starts, workers)
    for start, piece in zip(starts, pieces, strict=True):
        held[start : start + size] = piece
    return held


def _take(columns: PyTree, index: PyTree) -> Examples:
    return Examples(index=index, **{name: column[index] for name, column in columns.items()})


def _take_each(columns: PyTree, indices: jax.Array) -> list[Examples]:
    take = jax.jit(_take)  # So that it is traced once.
    return [take(columns, index) for index in indices]
