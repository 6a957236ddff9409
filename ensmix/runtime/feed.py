"""Hands each step the examples that its sampler chose."""

import jax
import numpy as np

from ensmix.dataset import Split
from ensmix.runtime.devices import Devices
from ensmix.types import Examples, PyTree


class Feed:
    """Keeps the split on the devices, as it is stored, if it fits in `spare_bytes` on each.

    Then a step sends only its indices from the host. Otherwise it sends its examples.
    """

    def __init__(self, split: Split, devices: Devices, spare_bytes: int) -> None:
        self._by_row = devices.by_row
        self._columns: PyTree = _columns(split)
        self.on_device = split.inputs.nbytes <= spare_bytes
        if self.on_device:
            self._columns = jax.device_put(self._columns, devices.replicated)
            self._take = jax.jit(
                _take, in_shardings=(devices.replicated, self._by_row), out_shardings=self._by_row
            )

    def __call__(self, index: np.ndarray) -> Examples:
        index = index.astype(np.int32)
        if self.on_device:
            return self._take(self._columns, index)
        return jax.device_put(_take(self._columns, index), self._by_row)


def abstract_examples(split: Split, rows: int, members: int) -> Examples:
    """The shapes and types that a `Feed` gives."""
    return jax.eval_shape(_take, _columns(split), np.zeros((rows, members), np.int32))


def _columns(split: Split) -> dict[str, np.ndarray]:
    return {"inputs": split.inputs, "labels": split.labels, "group": split.groups_or_labels}


def _take(columns: PyTree, index: PyTree) -> Examples:
    return Examples(index=index, **{name: column[index] for name, column in columns.items()})
