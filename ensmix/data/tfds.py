"""Any image-classification set of TensorFlow Datasets, read from ArrayRecord files."""

import contextlib
import dataclasses
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ensmix.core.component import PositiveInt
from ensmix.core.dataset import LazyImages, Split
from ensmix.core.errors import InputError, writing_to
from ensmix.data.source import Source
from ensmix.data.splits import name_splits
from ensmix.io import pictures
from ensmix.io.attempts import DownloadError, attempt_at
from ensmix.io.cache import Cache
from ensmix.io.console import logger
from ensmix.io.machine import thread_map

# Given a folder, TFDS would write TFRecords unless told otherwise.
_PREPARE = """
import sys, tensorflow_datasets as tfds
tfds.data_source(sys.argv[1], data_dir=sys.argv[2], builder_kwargs={"file_format": "array_record"})
"""
_RECORDS_AT_ONCE = 256


@dataclasses.dataclass(frozen=True, kw_only=True)
class TFDS(Source):
    short_name = "tfds"
    crops = True

    dataset: str
    """Its name in TFDS, such as "imagenet2012" or "imagenette/160px-v2"."""
    size: PositiveInt | None = None
    """Take each image's central square at this side. Images of one size may be left as they are."""
    train_split: str = "train"
    """The split, by its name in TFDS."""
    test_split: str | None = None
    """By default "test" or, if that is absent or has no labels, "validation"."""

    def read(self) -> tuple[dict[str, Split], list[str]]:
        _allow_many_open_files()
        builder = self._find_or_prepare()
        image_key, label_key = _feature_keys(builder.info, self.dataset)
        shape = self._shape(builder.info.features[image_key].shape)

        def records(split: str) -> _Records:
            return _Records.open(builder, split, image_key, label_key, shape)

        others = builder.info.splits.keys() & {"test", "validation"} - {self.train_split}
        labelled = [name for name in sorted(others) if records(name).label(0) >= 0]
        if self.test_split is None and not labelled:
            raise InputError(
                f"{self.dataset} has no labelled test or validation split. Carve one out, as in "
                "data.train_split='train[:90%]' and data.test_split='train[90%:]'."
            )
        chosen = {"train": self.train_split, "test": self.test_split or labelled[0]}
        used = re.findall(r"[\w-]+", " ".join(chosen.values()))  # As in "train[:90%]+extra".
        if "validation" in labelled and "validation" not in used:
            chosen["validation"] = "validation"
        for name, split in name_splits(builder.info.splits).items():
            if split.startswith("test_") and name not in used and records(name).label(0) >= 0:
                chosen[split] = name
        splits = {name: self._split(records(spec)) for name, spec in chosen.items()}
        return splits, builder.info.features[label_key].names

    def _find_or_prepare(self) -> Any:
        if (builder := self._find_builder()) is not None:
            return builder
        if importlib.util.find_spec("tensorflow") is None:
            raise InputError(
                f"{self.folder} has no {self.dataset} in TFDS's ArrayRecord format. Point data.dir "
                "to where it is, or install ensmix's extra [tensorflow], which can prepare it."
            )
        with attempt_at(f"{self.dataset} in {self.folder}"), writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.folder / ".tfds.lock"):
                return (
                    self._find_builder() or self._prepare()
                )  # Another process may have been first.

    def _prepare(self) -> Any:
        logger.info(f"Preparing {self.dataset} in {self.folder}, once.")
        # In its own process, so that TensorFlow never takes the accelerator's memory.
        command = [sys.executable, "-c", _PREPARE, self.dataset, str(self.folder)]
        subprocess.run(command, stdout=2, check=False)
        if (builder := self._find_builder()) is None:
            raise DownloadError(
                f"TFDS could not prepare {self.dataset}; its message is above. Check the name, "
                "the network, and whether its files must be downloaded by hand."
            )
        return builder

    def _find_builder(self) -> Any:
        """Finds the builder in the data folder or in TFDS's own, without asking any server."""
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core import read_only_builder

        for folder in (
            own := self.folder,
            os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets"),
        ):
            try:
                builder = read_only_builder.builder_from_files(
                    self.dataset, data_dir=Path(folder).expanduser()
                )
            except tfds.core.DatasetNotFoundError:
                continue
            except ValueError as error:
                raise InputError(f"data.dataset cannot be {self.dataset!r}: {error}") from error
            if tfds.core.FileFormat.ARRAY_RECORD in builder.info.available_file_formats():
                return builder
            if folder is own:
                raise InputError(
                    f"{builder.data_dir} is not in TFDS's ArrayRecord format. Convert it with "
                    "`tfds convert_format`, or set data.dir to another folder to prepare it anew."
                )
        return None

    def _shape(self, stored: Sequence[int | None]) -> tuple[int, int, int]:
        height, width = (self.size, self.size) if self.size else stored[:2]
        if height is None or width is None:
            raise InputError(f"The images of {self.dataset} vary in size. Set data.size.")
        return height, width, 1 if stored[2] == 1 else 3

    def _split(self, records: "_Records") -> Split:
        """Caches the labels, since they are stored among the images."""
        cache, key = Cache(self.folder / "tfds-labels"), records.identity.encode()
        if (content := cache.get(key)) is None:
            cache.put({key: (content := records.labels().astype("<i4").tobytes())})
        labels = np.frombuffer(content, "<i4")
        keys = np.arange(len(labels))
        return Split(LazyImages(records.image, keys, records.shape, records.identity), labels)


@dataclasses.dataclass(frozen=True)
class _Records:
    name: str
    examples: Any
    image_key: str
    label_key: str
    shape: tuple[int, int, int]
    identity: str

    @classmethod
    def open(
        cls, builder: Any, split: str, image_key: str, label_key: str, shape: tuple[int, int, int]
    ) -> "_Records":
        from tensorflow_datasets.core.decode import DeserializeMethod

        name = f"the split {split} of {builder.info.full_name}"
        try:
            examples = builder.as_data_source(split, deserialize_method=DeserializeMethod.RAW_BYTES)
            ends = [_features(examples[row]) for row in (0, len(examples) - 1)]
        except Exception as error:  # TFDS and ArrayRecord raise many kinds.
            raise InputError(
                f"Cannot read {name}: {error}. Its splits are {', '.join(builder.info.splits)}."
            ) from error
        sample = hashlib.sha256(b"".join(end[image_key].bytes_list.value[0] for end in ends))
        identity = f"{name}, {len(examples)}, {builder.info.dataset_size:d}, {sample.hexdigest()}"
        return cls(name, examples, image_key, label_key, shape, identity)

    def label(self, row: int) -> int:
        return self._feature(row, self.label_key).int64_list.value[0]

    def labels(self) -> np.ndarray:
        def stretch(start: int) -> np.ndarray:
            rows = range(start, min(start + _RECORDS_AT_ONCE, len(self.examples)))
            return np.array([self.label(row) for row in rows], np.int32)

        logger.info(f"Reading the labels of {self.name}, once.")
        return np.concatenate(
            [*thread_map(stretch, range(0, len(self.examples), _RECORDS_AT_ONCE))]
        )

    def image(self, row: int) -> np.ndarray:
        encoded = self._feature(row, self.image_key).bytes_list.value[0]
        try:
            return pictures.decode(encoded, self.shape, crop=True)
        except pictures.UnreadableError as error:
            raise self._damage_error(row, error) from error

    def _feature(self, row: int, key: str) -> Any:
        try:
            return _features(self.examples[row])[key]
        except Exception as error:
            raise self._damage_error(row, error) from error

    def _damage_error(self, row: int, reason: object) -> InputError:
        return InputError(f"Cannot read record {row} of {self.name}: {reason}. Prepare it again.")


def _allow_many_open_files() -> None:
    """ArrayRecord keeps each shard open, and ImageNet has more than the usual limit of 1,024."""
    with contextlib.suppress(ImportError, ValueError):
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _features(record: bytes) -> Any:
    """Parses a record. TFDS's own parsers would import TensorFlow, or decode the image."""
    from tensorflow_datasets.proto import tf_example_pb2

    return tf_example_pb2.Example.FromString(record).features.feature


def _feature_keys(info: Any, dataset: str) -> tuple[str, str]:
    """Returns the image's and the class's keys: the supervised keys, or the first of each kind."""
    from tensorflow_datasets import features

    preferred = [key for key in info.supervised_keys or () if isinstance(key, str)]
    keys = [*preferred, *sorted(info.features, key=lambda key: key not in ("image", "label"))]
    image, label = (
        next((key for key in keys if isinstance(info.features[key], kind)), None)
        for kind in (features.Image, features.ClassLabel)
    )
    if image is None or label is None:
        raise InputError(
            f"{dataset} has the features {', '.join(info.features)}, and not one image with one "
            "class. Choose an image-classification set."
        )
    return image, label
