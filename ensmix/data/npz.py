"""Labelled inputs in a NumPy `.npz` file."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from ensmix.dataset import Split
from ensmix.errors import InputError

_PAIRS = (
    ("images", "labels"),
    ("inputs", "labels"),
    ("x_test", "y_test"),
    ("x", "y"),
    ("data", "labels"),
)


def read_npz(path: Path) -> Split:
    """The first of the usual pairs of arrays that it holds. Nothing in it is unpickled."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            names = list(arrays)
            pair = next((pair for pair in _PAIRS if set(pair) <= set(names)), ())
            found = [arrays[name] for name in pair]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path}: {reason}. Save plain arrays into it with numpy.savez."
        ) from error
    if not found:
        raise InputError(f"{path} holds the arrays {names}. Name them images and labels.")
    return Split(*found)
