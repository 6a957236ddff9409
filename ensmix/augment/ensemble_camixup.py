"""CAMixup, gated by the ensemble's gap."""

import dataclasses

import numpy as np

from ensmix.augment.camixup import CAMixup
from ensmix.metrics import LabelledPredictions


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnsembleCAMixup(CAMixup):
    """Every member mixes the classes on which the ensemble is overconfident.

    The mean of calibrated members is underconfident, so it is the mean that is judged.
    """

    short_name = "ensemble_camixup"

    def judged(self, validation: LabelledPredictions, member: int) -> np.ndarray:
        return validation.probs
