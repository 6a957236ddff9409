"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009), in the publisher's binary and Python layouts."""

import dataclasses
import pickle
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ensmix.core.dataset import Split
from ensmix.core.errors import InputError
from ensmix.data import download
from ensmix.data.arrays import read_test_split
from ensmix.data.source import Source
from ensmix.io.console import logger

_SIDE = 32
_IMAGE_BYTES = 3 * _SIDE * _SIDE
_PUBLISHED_COUNTS = {"train": 50_000, "test": 10_000}
_PUBLISHER = "https://www.cs.toronto.edu/~kriz"
NEG = download.RemoteFile(
    "https://raw.githubusercontent.com/saurabhgarg1996/CIFAR-10-NEG/"
    "8a0ebb67b98aacaf3c53d89c0bd4d59cf71c5b28/CIFAR10_neg.npz",
    "sha256:6737f3deefe658fb454bfe82a3788d822b1e45a95208b69e56565cc36e296516",
)
# NumPy 2 moved these functions, so they are found by what NumPy itself pickles.
_RECONSTRUCT = np.empty(0).__reduce__()[0]
_FROM_BUFFER = np.empty(1).__reduce_ex__(5)[0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Layout:
    archive: download.RemoteFile
    binary_folder: str
    python_folder: str
    stems: dict[str, tuple[str, ...]]
    label_keys: tuple[str, ...]
    """The labels in the order of a binary record. The last is the class, the first its group."""
    names_text: str
    names_pickle: str
    names_key: str
    num_classes: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Cifar(Source):
    layout: ClassVar[_Layout]

    def read(self) -> tuple[dict[str, Split], list[str]]:
        usual = self.data_folder / self.layout.binary_folder
        folder = self._find() or download.fetch_and_unpack(self.layout.archive, usual)
        reader = _Reader(self.layout, folder)
        splits = {name: reader.split(stems) for name, stems in self.layout.stems.items()}
        for name, split in splits.items():
            if len(split) != (published := _PUBLISHED_COUNTS[name]):
                logger.info(
                    f"{folder} has {len(split):,} {name} images, not the published {published:,}."
                )
        return splits, reader.class_names()

    @property
    def data_folder(self) -> Path:
        """`data.dir` may name the folder of the batches itself."""
        inside = self.folder.name in (self.layout.binary_folder, self.layout.python_folder)
        return self.folder.parent if inside else self.folder

    def _find(self) -> Path | None:
        names = self.layout.binary_folder, self.layout.python_folder
        if self.folder.name in names and self.folder.is_dir():
            inside = self.folder / self.layout.binary_folder
            return inside if inside.is_dir() else self.folder
        # Keras 3 unpacks into a further folder, named after the archive.
        nested = f"{self.layout.python_folder}-target/{self.layout.python_folder}"
        candidates = (self.data_folder / name for name in (*names, nested))
        return next((folder for folder in candidates if folder.is_dir()), None)


@dataclasses.dataclass(frozen=True)
class _Reader:
    layout: _Layout
    folder: Path

    @property
    def is_binary(self) -> bool:
        return self.folder.name == self.layout.binary_folder

    def split(self, stems: tuple[str, ...]) -> Split:
        paths = [self.folder / (f"{stem}.bin" if self.is_binary else stem) for stem in stems]
        files = [self._records(path) for path in paths]
        self._check_equal_lengths(paths, files)
        records = np.concatenate(files)
        labels, planes = np.split(records, [len(self.layout.label_keys)], axis=1)
        images = np.stack(np.split(planes, 3, axis=1), axis=-1).reshape(-1, _SIDE, _SIDE, 3)
        return Split(images, labels[:, -1], labels[:, 0] if labels.shape[1] > 1 else None)

    def class_names(self) -> list[str]:
        layout = self.layout
        path = self.folder / (layout.names_text if self.is_binary else layout.names_pickle)
        try:
            if self.is_binary:
                names = path.read_text("utf-8-sig").split()
            else:
                names = [as_text(name) for name in load_array_pickle(path)[layout.names_key]]
        except Exception as error:  # A damaged pickle can raise almost anything.
            raise self._damage_error(path, error) from error
        if len(names) != layout.num_classes:
            raise self._damage_error(
                path, f"it names {len(names)} classes, not {layout.num_classes}"
            )
        return names

    def _records(self, path: Path) -> np.ndarray:
        """Returns a row for each image: its labels, then its red, green and blue planes."""
        label_keys = self.layout.label_keys
        width = len(label_keys) + _IMAGE_BYTES
        try:
            if self.is_binary:
                values = np.fromfile(path, np.uint8)
            else:
                content = load_array_pickle(path)
                labels = [np.array(content[key], np.uint8) for key in label_keys]
                values = np.column_stack([*labels, content["data"]])
        except Exception as error:
            raise self._damage_error(path, error) from error
        if values.size == 0 or values.size % width:
            raise self._damage_error(path, "it is truncated")
        records = values.reshape(-1, width)
        if records[:, len(label_keys) - 1].max() >= self.layout.num_classes:
            raise self._damage_error(path, "it holds a label that is not a class")
        return records

    def _check_equal_lengths(self, paths: list[Path], files: list[np.ndarray]) -> None:
        """Catches a file that was cut exactly between two images. Even shares differ by one."""
        longest = max(map(len, files))
        for path, records in zip(paths, files, strict=True):
            if len(records) < longest - 1:
                raise self._damage_error(
                    path, f"it is truncated, at {len(records)} of {longest} images"
                )

    def _damage_error(self, path: Path, reason: object) -> InputError:
        reason = getattr(reason, "strerror", reason)
        return InputError(
            f"Cannot read {path}: {reason}. "
            f"Replace the file, or delete {self.folder} to download the data again."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cifar10(_Cifar):
    """50,000 training and 10,000 test images in 10 classes."""

    short_name = "cifar10"
    layout = _Layout(
        archive=download.RemoteFile(
            f"{_PUBLISHER}/cifar-10-binary.tar.gz",
            "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
        binary_folder="cifar-10-batches-bin",
        python_folder="cifar-10-batches-py",
        stems={"train": tuple(f"data_batch_{n}" for n in range(1, 6)), "test": ("test_batch",)},
        label_keys=("labels",),
        names_text="batches.meta.txt",
        names_pickle="batches.meta",
        names_key="label_names",
        num_classes=10,
    )

    neg: bool = False
    """Add the split "neg": the 1,000 hard images of CIFAR-10-NEG (Kaplun et al. 2022)."""

    def read(self) -> tuple[dict[str, Split], list[str]]:
        splits, class_names = super().read()
        if self.neg:
            try:
                splits["neg"] = read_test_split(self.data_folder / NEG.name)
            except InputError:  # It is absent, or damaged.
                splits["neg"] = read_test_split(download.fetch(NEG, self.data_folder))
        return splits, class_names


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cifar100(_Cifar):
    """50,000 training and 10,000 test images in 100 classes, grouped by their 20 superclasses."""

    short_name = "cifar100"
    layout = _Layout(
        archive=download.RemoteFile(
            f"{_PUBLISHER}/cifar-100-binary.tar.gz",
            "sha256:58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        ),
        binary_folder="cifar-100-binary",
        python_folder="cifar-100-python",
        stems={"train": ("train",), "test": ("test",)},
        label_keys=("coarse_labels", "fine_labels"),
        names_text="fine_label_names.txt",
        names_pickle="meta",
        names_key="fine_label_names",
        num_classes=100,
    )


def _latin1_bytes(text: str, encoding: str) -> bytes:
    """Stands in for `_codecs.encode`, by which Python 3 pickles bytes under protocol 2."""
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
    """Loads a pickled dictionary, written by Python 2 or 3, with its keys as text."""
    with path.open("rb") as file:
        content = _ArrayUnpickler(file, encoding="bytes").load()
    return {as_text(key): value for key, value in content.items()}


def as_text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
