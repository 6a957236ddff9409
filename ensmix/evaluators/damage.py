"""A quick look under shift: many test images, each damaged in one way."""

import dataclasses
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ensmix.core.component import Count
from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.core.dataset import Dataset, Split
from ensmix.core.errors import InputError
from ensmix.data.source import DataSettings
from ensmix.evaluators.base import Evaluator, Findings
from ensmix.io.console import logger
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.figures import headline
from ensmix.predictors.base import FittedPredictor

if TYPE_CHECKING:
    from ensmix.runtime.inference import Inference


@dataclasses.dataclass(frozen=True, kw_only=True)
class Damage(Evaluator[Split]):
    """An image's own pixels decide whether and how it is damaged, so its vector can be cached."""

    short_name = "damage"
    keeps_vectors = True

    size: Count = 0
    """Damage this many test images, each by one of the 15 corruptions at one of 5 severities."""

    def prepare(self, data: Dataset, source: DataSettings) -> Split | None:
        if self.size and len(data.info.input_shape) != 3:
            raise InputError("Only images can be damaged, not vectors. Set damage.size to 0.")
        if not self.size:
            return None
        test = data.splits["test"]
        marks = [zlib.crc32(test.inputs[row].tobytes()) for row in range(len(test))]
        return test.take(np.sort(np.argsort(marks, kind="stable")[: self.size]))

    def run(
        self,
        inputs: Split,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        from ensmix.data.shift.corruptions import corrupt  # SciPy is slow to import.

        logger.info(f"Scoring {len(inputs):,} test images, each damaged in one way.")
        images, kinds = np.array(inputs.inputs[:]), np.zeros(len(inputs), int)
        for row, image in enumerate(images):
            random = np.random.default_rng(zlib.crc32(image.tobytes()))
            kinds[row], severity = random.integers(len(CORRUPTIONS)), random.choice(SEVERITIES)
            image[:] = corrupt(image[None], CORRUPTIONS[kinds[row]], severity, random)[0]
        predictions = inference.predict_split(predictor, Split(images, inputs.labels, kinds))
        return Findings(headline(predictions), {"predictions/damaged.npz": predictions.as_arrays()})
