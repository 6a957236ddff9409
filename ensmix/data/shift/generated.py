"""Corrupts any set of images, once: the result is cached in the published layout."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import platformdirs

from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.core.dataset import DatasetInfo, Split
from ensmix.core.errors import InputError, writing_to
from ensmix.data.shift.sets import GENERATED_MARK, CorruptedSets
from ensmix.io.cache import most_cached_bytes
from ensmix.io.console import logger
from ensmix.io.machine import thread_map
from ensmix.io.paths import move_unless_there

_VERSION = 1  # Part of a cached folder's name. Raise it when a corruption changes.
_SETS = len(CORRUPTIONS) * len(SEVERITIES)
_VALUES_AT_ONCE = 2**20
_SECONDS_IN_USE = 7 * 24 * 3600
_MOST_BYTES = 100e9  # One corruption, a fifteenth of it, is in memory at a time.


def generated_sets(split: Split, data: DatasetInfo, data_folder: Path, seed: int) -> CorruptedSets:
    """Returns the sets, cached in the data folder or, if that is read-only, in the user's cache."""
    if len(data.input_shape) != 3:
        raise InputError("Only images can be corrupted, not vectors. Set shift.source to none.")
    if (needed := _SETS * split.inputs.nbytes) > _MOST_BYTES:
        raise InputError(
            f"The corruptions of {len(split):,} images would take {needed / 1e9:.3g} GB, and the "
            f"limit is {_MOST_BYTES / 1e9:.0f} GB. Lower shift.size."
        )
    images = split.inputs[:]
    digest = hashlib.sha256(repr((_VERSION, seed, images.shape)).encode())
    for array in (images, split.labels):
        digest.update(np.ascontiguousarray(array).data)
    name = Path("generated-corruptions", digest.hexdigest()[:16])
    choices = [data_folder / name, platformdirs.user_cache_path("ensmix") / name]

    existed = {folder: folder.exists() for folder in choices}
    for folder in choices:
        with contextlib.suppress(
            OSError, ValueError, KeyError
        ):  # An absent or damaged cache is made again.
            if _is_whole(folder):
                return CorruptedSets.open(folder, data)
    folder = choices[0] if _can_write(choices[0].parent) else choices[1]
    if existed[folder]:  # A folder that has appeared since is another process's, and whole.
        shutil.rmtree(folder, ignore_errors=True)
    _make_room(folder.parent, needed)
    _write_whole(folder, images, split.labels, seed, is_private=data.is_of_photos)
    return CorruptedSets.open(folder, data)


def _checksums(folder: Path) -> dict[str, str]:
    def checksum(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    files = sorted(folder.glob("*.npy"))
    return dict(zip((file.name for file in files), thread_map(checksum, files), strict=True))


def _is_whole(folder: Path) -> bool:
    is_whole = json.loads((folder / GENERATED_MARK).read_bytes())["sha256"] == _checksums(folder)
    with contextlib.suppress(OSError):
        os.utime(folder)  # It marks the sets as in use.
    return is_whole


def _make_room(cache: Path, needed: int) -> None:
    """Removes the sets that were used longest ago, but none that a run may still be using."""
    with contextlib.suppress(OSError):  # Another process may be doing the same.
        for used, folder in sorted(
            ((f.stat().st_mtime, f) for f in cache.glob("[!.]*")), reverse=True
        ):
            needed += sum(file.stat().st_size for file in folder.iterdir())
            if needed > most_cached_bytes() and time.time() - used > _SECONDS_IN_USE:
                shutil.rmtree(folder)


def _can_write(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _write_whole(
    folder: Path, images: np.ndarray, labels: np.ndarray, seed: int, *, is_private: bool
) -> None:
    with writing_to(folder.parent):
        folder.parent.mkdir(parents=True, exist_ok=True)
        needed = _SETS * images.nbytes
        if needed > (free := shutil.disk_usage(folder.parent).free):
            raise InputError(
                f"The corruptions of {len(images):,} images need {needed / 1e9:.3g} GB in "
                f"{folder.parent}, which has {free / 1e9:.3g} GB free. Lower shift.size."
            )
        logger.info(f"Generating 75 corruptions of {len(images):,} images, once, in {folder}.")
        with tempfile.TemporaryDirectory(prefix=".making", dir=folder.parent) as temporary:
            (staging := Path(temporary, "sets")).mkdir(0o700 if is_private else 0o777)
            for name in CORRUPTIONS:
                _write_corruption(staging / f"{name}.npy", images, name, seed)
            np.save(staging / "labels.npy", np.tile(labels, len(SEVERITIES)))
            mark = {"format": _VERSION, "seed": seed, "sha256": _checksums(staging)}
            (staging / GENERATED_MARK).write_text(json.dumps(mark))
            move_unless_there(staging, folder)


def _write_corruption(path: Path, images: np.ndarray, name: str, seed: int) -> None:
    from ensmix.data.shift.corruptions import corrupt  # SciPy is slow to import, and seldom needed.

    shape = (len(SEVERITIES) * len(images), *images.shape[1:])
    pieces = np.array_split(images, min(len(images), 1 + images.size // _VALUES_AT_ONCE))
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for severity in SEVERITIES:
            rng = np.random.default_rng([seed, CORRUPTIONS.index(name), severity])
            for piece in pieces:
                file.write(corrupt(piece, name, severity, rng).data)
