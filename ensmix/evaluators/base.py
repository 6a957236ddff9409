"""The contract of an evaluator."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ensmix.core.dataset import Dataset
from ensmix.data.source import DataSettings
from ensmix.metrics import LabelledPredictions
from ensmix.predictors.base import FittedPredictor

if TYPE_CHECKING:  # A config holds evaluators, and reading one must not import the runtime.
    from ensmix.runtime.inference import Inference

Inputs = TypeVar("Inputs")


@dataclasses.dataclass(frozen=True)
class Findings:
    figures: Mapping[str, Any] | None
    """The figures that go into `results.json`, under the evaluator's name."""
    files: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """Each file's content by its name: plain values for a `.json`, or arrays for an `.npz`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluator(abc.ABC, Generic[Inputs]):
    """One kind of measurement. Its `short_name` is a section of every config.

    Its fields are that section's keys. With their defaults, it must add no work to a plain run.
    """

    keeps_vectors: ClassVar[bool] = False
    """Whether its images are few and come again, so that their vectors are worth caching."""
    only_after_training: ClassVar[bool] = False
    """Whether it describes the training data, so that a later evaluation has no use for it."""

    @abc.abstractmethod
    def prepare(self, data: Dataset, source: DataSettings) -> Inputs | None:
        """Gets what `run` will need, or returns None if it is switched off.

        It is called before training, so it may refuse or download, but has no weights. After
        a `DownloadError` the run goes on without its figures, which can be added later.
        """

    def downloads(self, source: DataSettings) -> Mapping[str, Callable[[], object]]:
        """Returns a function that fetches each thing that `prepare` would download, by name."""
        return {}

    @abc.abstractmethod
    def run(
        self,
        inputs: Inputs,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        """Measures the trained predictor. `known` has its held-out and out-of-fold predictions."""
