"""Test-time mixup ("An Ensemble View on Mixup", section 3)."""

import dataclasses
from typing import Annotated, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Interval
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Positive, PositiveInt, Seed
from ensmix.core.dataset import DatasetInfo, Split, to_float
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import FittingData, State, Wrapper, mean_of

_LEAST_DRAWN = 0.01  # The logits are divided by it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TTMixup(Wrapper):
    """Member k is `softmax((f(lam x + (1 - lam) x_k) - (1 - lam) f(x_k)) / lam)`.

    f is the inner predictor's log-probabilities. They differ from logits by a constant, which the
    softmax removes.
    """

    short_name = "tt_mixup"
    keeps_examples = True

    members: PositiveInt = 10
    """The number of references x_k."""
    lam: Annotated[float, Interval(gt=0, le=1)] | None = 0.8
    """With None, each reference draws its own, once, from Beta(alpha, alpha)."""
    alpha: Positive = 1.0
    """Used only if `lam` is None."""
    references: Literal["kmeans", "random", "held_out"] = "kmeans"
    """Training examples nearest the centres of their features, or random ones from a split."""
    secret: bool = False
    """An adversary does not know the references, and must take its gradients with others."""
    seed: Seed = 0
    """Draws the references."""

    @property
    def passes(self) -> int:
        return self.members * self.inner.passes

    def num_members(self, ensemble: nn.Module) -> int:
        return self.members

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        super().check(ensemble, data)
        needed, found = self.members * (1 + self.secret), data.counts.get(self._split, 0)
        if needed > found:
            raise InputError(
                f"TT-mixup needs {needed} references, but the run has {found} {self._split} "
                "examples. Lower predictor.members, or change predictor.references."
            )

    def prepare(self, model: Model, data: FittingData) -> State:
        state, pool = super().prepare(model, data), data.split(self._split)
        random = np.random.RandomState(self.seed)
        features = data.features(model, pool) if self.references == "kmeans" else None
        unused = np.arange(len(pool))
        for name in ("references", "decoys")[: 1 + self.secret]:
            if features is None:
                rows = random.choice(unused, self.members, replace=False)
            else:
                rows = unused[_nearest_to_centres(features[unused], self.members, random)]
            unused = np.setdiff1d(unused, rows)
            state[name] = self._anchors(model, state, data, pool.take(rows), random)
        return state

    def known_to_attackers(self, state: State) -> State:
        known = super().known_to_attackers(state)
        return known | {"references": state["decoys"]} if self.secret else known

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        anchors = jax.tree.map(lambda array: array[None], state["references"])
        lam = jnp.expand_dims(anchors["lam"], range(2, inputs.ndim + 1))
        mixed = lam * inputs[:, None] + (1 - lam) * to_float(anchors["inputs"])
        inner, lam = self.on_variants(model, state, key, mixed), anchors["lam"][..., None]
        logits = (inner.log_probs - (1 - lam) * anchors["log_probs"]) / lam
        return mean_of(jax.nn.log_softmax(logits), inner.scores)

    @property
    def _split(self) -> str:
        return "validation" if self.references == "held_out" else "train"

    def _anchors(
        self,
        model: Model,
        state: State,
        data: FittingData,
        chosen: Split,
        random: np.random.RandomState,
    ) -> State:
        drawn = random.beta(self.alpha, self.alpha, self.members).clip(_LEAST_DRAWN)
        return {
            "inputs": chosen.inputs[:],
            "log_probs": data.predict(self.inner.bind(model, state["inner"]), chosen).log_probs,
            "lam": np.full(self.members, self.lam or drawn, np.float32),
        }


def _nearest_to_centres(
    features: np.ndarray, count: int, random: np.random.RandomState
) -> np.ndarray:
    """Returns a different nearby row for each centre of k-means."""
    from scipy.optimize import linear_sum_assignment  # Both are slow to import.
    from sklearn.cluster import KMeans

    distances = KMeans(count, random_state=random).fit_transform(
        features.reshape(len(features), -1)
    )
    return linear_sum_assignment(distances.T)[1]
