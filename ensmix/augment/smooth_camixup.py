"""CAMixup with a continuous coefficient in place of the on-off gate."""

import dataclasses

import numpy as np

from ensmix.augment.ensemble_camixup import EnsembleCAMixup
from ensmix.core.component import NonNegative, Positive
from ensmix.metrics.calibration import Calibration


@dataclasses.dataclass(frozen=True, kw_only=True)
class SmoothCAMixup(EnsembleCAMixup):
    """Each epoch moves a class's coefficient against the ensemble's gap, within [0, `alpha`]."""

    short_name = "smooth_camixup"

    alpha: NonNegative = 0.2
    """The highest coefficient. The mixing weight is drawn from Beta(coefficient, coefficient)."""
    rate: Positive = 2.0
    """How far the coefficient moves for a gap of 1."""
    prior_count: Positive = 250.0
    """A class with this many validation examples counts its own gap and the overall one alike."""

    def adjusted(self, row: np.ndarray, classes: Calibration) -> np.ndarray:
        overall = np.average(classes.gap, weights=classes.count)
        trust = classes.count / (classes.count + self.prior_count)
        gap = trust * classes.gap + (1 - trust) * overall
        return np.clip(row - self.rate * gap, 0, self.alpha)
