"""Stacking (Wolpert 1992): members weighted by how much they help on held-out examples."""

import dataclasses

import jax
import numpy as np

from ensmix.core.dataset import Split
from ensmix.core.types import Prediction
from ensmix.predictors.base import Calibrator, State

_LEAST_LOG_PROBABILITY = -50


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stacked(Calibrator):
    """`softmax(sum_k w_k log p_k)`, with the weights `w >= 0` of least held-out NLL.

    They need not sum to 1, so they also set the confidence. They are fitted out of fold if
    `train.folds` is set, and otherwise on the validation split.
    """

    short_name = "stacked"
    needs_validation = True
    fitted_on = "out_of_fold"

    def fit(self, predictions: Prediction, held_out: Split) -> State:
        from scipy import optimize, special  # SciPy is slow to import.

        members = np.maximum(predictions.members, _LEAST_LOG_PROBABILITY, dtype=np.float64)
        count, size, num_classes = members.shape
        # One imagined mistake keeps the weights finite when every example is right.
        targets = np.full((count, num_classes), 1 / (count + 1) / num_classes)
        targets[np.arange(count), held_out.labels] += count / (count + 1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            log_probs = special.log_softmax(np.einsum("nkc,k->nc", members, weights), axis=1)
            gradient = np.einsum("nkc,nc->k", members, np.exp(log_probs) - targets)
            return -(targets * log_probs).sum() / count, gradient / count

        start = np.full(size, 1 / size)
        best = optimize.minimize(loss, start, jac=True, bounds=[(0, None)] * size)
        return {"weights": best.x.astype(np.float32)}

    def apply(self, state: State, predictions: Prediction) -> Prediction:
        members = predictions.members.clip(_LEAST_LOG_PROBABILITY)
        summed = (members * state["weights"][None, :, None]).sum(axis=1)
        return predictions.replace(log_probs=jax.nn.log_softmax(summed))
