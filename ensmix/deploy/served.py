"""What answering for images needs of a model, whichever engine runs it."""

import abc
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ensmix.core.dataset import DatasetInfo
from ensmix.metrics import Predictions
from ensmix.metrics.safeguards import Safeguards

if TYPE_CHECKING:
    from ensmix.deploy.served_run import ServedRun


@dataclasses.dataclass(frozen=True, kw_only=True)
class Served(abc.ABC):
    workdir: Path
    data: DatasetInfo
    predictor_keys: Mapping[str, Any]
    """The config's section."""
    results: Mapping[str, Any]
    safeguards: Safeguards | None

    @abc.abstractmethod
    def predict(self, images: np.ndarray, count: int) -> Predictions:
        """For some of `count` images. The scores have the names that answers give them."""

    @property
    @abc.abstractmethod
    def in_jax(self) -> "ServedRun":
        """The same model with its inner parts, such as its vectors."""

    @property
    def false_alarms(self) -> float:
        """That of its calibrated stage, which a model with safeguards has."""
        keys = self.predictor_keys
        while "false_alarms" not in keys:
            keys = keys["inner"]
        return keys["false_alarms"]
