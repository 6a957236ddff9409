"""A score for inputs that are unlike the training data (Lee et al. 2018, arXiv:1807.03888)."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.dataset import Split
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.metrics.neighbours import normalise_rows
from ensmix.predictors.base import FittingData, State
from ensmix.predictors.members import Members

_MOST_EXAMPLES = 10_000
_SHRINKAGE = 0.5
_TINY = 1e-12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Distance(Members):
    """The members' prediction, with the score `distance`: how far the nearest class is.

    That is the Mahalanobis distance of the model's embedding, scaled to unit length. It
    keeps each class's mean and one covariance, and nothing of any single training example.
    """

    short_name = "distance"

    def prepare(self, model: Model, data: FittingData) -> State:
        return fit_distance(model, data.split("train"), data.embeddings)

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        _, logits, embedding = model.forward(inputs)
        x, means = normalise_rows(embedding) - state["centre"][None], state["means"]
        x = jnp.dot(x, state["whitening"], precision="highest")
        to_each = (means**2).sum(axis=1)[None] - 2 * jnp.dot(x, means.T, precision="highest")
        distance = jnp.sqrt(jnp.maximum((x**2).sum(axis=1) + to_each.min(axis=1), _TINY))
        answer = self.of_logits(model, logits)
        return answer.replace(scores=answer.scores | {"distance": distance})


def fit_distance(model: Model, train: Split, embed: Callable[[Model, Split], np.ndarray]) -> State:
    """Finds the mean of each class, and the whitening by which distances are measured."""
    rows = np.random.RandomState(0).permutation(len(train))[:_MOST_EXAMPLES]
    train = train.take(np.sort(rows))
    x = normalise_rows(embed(model, train).astype(np.float64))
    counts = np.bincount(train.labels, minlength=model.num_classes)[:, None]
    np.add.at(sums := np.zeros((model.num_classes, x.shape[1])), train.labels, x)
    means = np.where(counts > 0, sums / counts.clip(1), x.mean(axis=0))

    within = x - means[train.labels]
    variances, axes = np.linalg.eigh(within.T @ within / len(x))
    shrunk = (1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean() + 1e-8
    whitening = axes / np.sqrt(shrunk * len(shrunk))
    centre = x.mean(axis=0)
    arrays = {"centre": centre, "whitening": whitening, "means": (means - centre) @ whitening}
    return {name: array.astype(np.float32) for name, array in arrays.items()}
