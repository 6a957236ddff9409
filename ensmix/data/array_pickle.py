"""Reads pickles of arrays, lists and strings without running code from them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

# NumPy 2 moved these functions, so they are found by what NumPy itself pickles.
_RECONSTRUCT = np.empty(0).__reduce__()[0]
_FROM_BUFFER = np.empty(1).__reduce_ex__(5)[0]


def _latin1_bytes(text: str, encoding: str) -> bytes:
    """How Python 3 writes bytes under protocol 2."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"it asks for the codec {encoding}")
    return text.encode("latin1")


_ALLOWED = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy._core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy.core.numeric", "_frombuffer"): _FROM_BUFFER,
    ("numpy._core.numeric", "_frombuffer"): _FROM_BUFFER,
    ("_codecs", "encode"): _latin1_bytes,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not an array")
        return _ALLOWED[module, name]


def load_array_pickle(path: Path) -> dict[str, Any]:
    """A pickled dictionary, written by Python 2 or 3, with its keys as text."""
    with path.open("rb") as file:
        content = _ArrayUnpickler(file, encoding="bytes").load()
    return {as_text(key): value for key, value in content.items()}


def as_text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
