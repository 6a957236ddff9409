"""The 75 corrupted sets, read from a folder in the layout of CIFAR-10-C.

`NAME.npy` holds one corruption of N images: the N of severity 1, then those of severity 2, and so
on. `labels.npy` holds their labels.
"""

import dataclasses
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.core.dataset import DatasetInfo, Split, checksum
from ensmix.core.errors import InputError
from ensmix.data import download
from ensmix.data.cifar import Cifar10, Cifar100
from ensmix.data.source import DataSettings
from ensmix.data.splits import subset

GENERATED_MARK = "generated.json"
"""The file that marks a folder that ensmix made, so that it is never reported as published."""
ARCHIVES: dict[type, download.RemoteFile] = {
    Cifar10: download.RemoteFile(
        "https://zenodo.org/record/2535967/files/CIFAR-10-C.tar",
        "md5:56bf5dcef84df0e2308c6dcbcbbd8499",
    ),
    Cifar100: download.RemoteFile(
        "https://zenodo.org/record/3555552/files/CIFAR-100-C.tar",
        "md5:11f0ed0f1191edbf9fa23466ae6021d3",
    ),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CorruptedSets:
    folder: Path
    source: Literal["published", "generated"]
    labels: np.ndarray
    """The labels of all the rows of a file."""
    rows: np.ndarray
    """The rows in use, `[severities, count]`."""

    @classmethod
    def open(cls, folder: Path, data: DatasetInfo, size: int | None = None, seed: int = 0) -> Self:
        """Checks every file against `data`, and picks `size` of the images, stratified."""
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give the one that holds labels.npy.")
        shapes = {name: _images(folder, name, data).shape for name in CORRUPTIONS}
        total = max(shape[0] for shape in shapes.values())
        labels = _labels(folder / "labels.npy", total, len(data.class_names))
        for name, shape in shapes.items():
            if shape[0] != len(labels):
                reason = f"it has {shape[0]:,} images, where there are {len(labels):,} labels"
                raise _unusable_error(folder / f"{name}.npy", reason)

        count = len(labels) // len(SEVERITIES)
        chosen = subset(Split(np.arange(count), labels[:count]), size, seed)
        return cls(
            folder=folder,
            source="generated" if (folder / GENERATED_MARK).exists() else "published",
            labels=labels,
            rows=count * np.arange(len(SEVERITIES))[:, None] + chosen.inputs[:],
        )

    @property
    def count(self) -> int:
        """The number of images in each set."""
        return self.rows.shape[1]

    def read(self, name: str) -> Split:
        """Reads one corruption, severity after severity. Only one is ever in memory."""
        rows = self.rows.ravel()
        return Split(np.asarray(_memory_map(self.folder / f"{name}.npy")[rows]), self.labels[rows])

    def describe(self) -> dict[str, object]:
        # Contrast draws nothing at random, so it tells sets of images apart on any machine.
        identity = checksum(self.read("contrast"))
        return {"source": self.source, "count": self.count, "checksum": identity}


def _images(folder: Path, name: str, data: DatasetInfo) -> np.ndarray:
    images = _memory_map(path := folder / f"{name}.npy")
    if images.dtype != np.uint8 or images.shape[1:] != data.input_shape:
        wanted = ", ".join(map(str, data.input_shape))
        raise _unusable_error(
            path, f"it is {images.dtype} {list(images.shape)}, not uint8 [N, {wanted}]"
        )
    return images


def _labels(path: Path, images: int, num_classes: int) -> np.ndarray:
    labels = np.array(_memory_map(path)).ravel()
    if len(labels) * len(SEVERITIES) == images:  # Some copies label one severity only.
        labels = np.tile(labels, len(SEVERITIES))
    if len(labels) < max(images, 1) or len(labels) % len(SEVERITIES):
        raise _unusable_error(
            path, f"it has {len(labels):,} labels, for {images:,} images in 5 sets"
        )
    in_range = labels.dtype.kind in "iuf" and np.isin(labels, np.arange(num_classes)).all()
    # With 100 images a class, a tenth of the classes is CIFAR-10-C given for CIFAR-100.
    if not in_range or (len(labels) >= 100 * num_classes and labels.max() < num_classes // 10):
        raise _unusable_error(path, f"its labels are not those of this run's {num_classes} classes")
    return labels.astype(np.int32)


def _memory_map(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise _unusable_error(path, error.strerror or str(error)) from error
    except (ValueError, EOFError) as error:
        raise _unusable_error(path, "it is cut short, or is not a .npy array") from error


def _unusable_error(path: Path, reason: str) -> InputError:
    return InputError(
        f"Cannot use {path}: {reason}. Replace it from the published archive, or set "
        "shift.source to generated or none."
    )


def published_name(source: DataSettings) -> str:
    return Path(_archive(source).name).stem


def published_folder(source: DataSettings) -> Path:
    return download.fetch_and_unpack(_archive(source), source.data_folder / published_name(source))


def _archive(source: DataSettings) -> download.RemoteFile:
    if (archive := ARCHIVES.get(type(source))) is None or source.in_domain_classes:
        what = f"{source.in_domain_classes} classes" if archive else type(source).__name__
        raise InputError(
            f"No corruptions of {what} are published. Set shift.source to generated, or "
            "shift.dir to a folder in the layout of CIFAR-10-C."
        )
    return archive
