"""The contract of a data source."""

import abc
import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import platformdirs
from annotated_types import Ge

from ensmix.core.component import Component, Count, Positive, PositiveInt, Seed, UsualText
from ensmix.core.dataset import Bursts, Split, StoredSplits
from ensmix.core.errors import InputError

Means = tuple[float, float, float]
Deviations = tuple[Positive, Positive, Positive]
_OWN: Any = UsualText("own")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataSettings:
    """The keys that all sources share: where the data is kept, and how it is divided."""

    dir: str | None = None
    """Where data is kept: by default `$ENSMIX_DATA_DIR`, else the user's cache folder."""
    in_domain_classes: Annotated[int, Ge(2)] | None = None
    """Keep only this many classes, the first. The others' examples are out of domain."""
    validation_size: Count = 0
    """Training examples to hold out, stratified, if the source has no validation split."""
    hold_out: Literal["always", "if_needed"] = "always"
    """With "if_needed", examples are held out only for a method that needs validation data."""
    train_size: PositiveInt | None = None
    """Train on a stratified subset of at most this size."""
    test_size: PositiveInt | None = None
    """Test on a stratified subset of at most this size."""
    normalise: Literal["own", "start", "imagenet"] | tuple[Means, Deviations] = _OWN
    """By the inputs' own means and deviations, as `train.start_from`, as ImageNet, or by these."""
    seed: Seed = 0
    """Draws those subsets. It is apart from the run's seed, so that all runs share a split."""

    @property
    def folder(self) -> Path:
        chosen = self.dir or os.environ.get("ENSMIX_DATA_DIR")
        if chosen and "://" in chosen:
            raise InputError(
                f"The data folder is {chosen}, but must be on a disk. Copy or mount it."
            )
        return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("ensmix")

    @property
    def data_folder(self) -> Path:
        """The folder in which related files, such as corrupted sets, are kept."""
        return self.folder


@dataclasses.dataclass(frozen=True)
class Examined:
    """What `Source.read` returns, and whatever else the source found out about its data."""

    splits: Mapping[str, Split]
    class_names: Sequence[str]
    notes: Sequence[str] = ()
    bursts: Bursts | None = None
    fingerprints: Mapping[str, np.ndarray] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Source(DataSettings, Component, abc.ABC):
    """Reads a data set as it was published."""

    crops: ClassVar[bool] = False
    """Whether a new image is cut to its centre, not stretched, to be like this source's."""
    gives_photos: ClassVar[bool] = False
    """Whether its inputs are named pictures of any size, which it decodes to one size."""

    @abc.abstractmethod
    def read(self) -> tuple[Mapping[str, Split], Sequence[str]]:
        """Returns the splits and the class names.

        "train" and "test" are required. "validation" and "calibration" are for fitting; any other
        is scored as the test split is.
        """

    def examine(self) -> Examined:
        return Examined(*self.read())

    def with_stored_splits(self, stored: StoredSplits) -> Self:
        """Returns a source that gives each example the split that it had in an earlier run."""
        return self
