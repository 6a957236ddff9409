"""Ex-mixup ("An Ensemble View on Mixup", section 4)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import symmetric_beta, uniform
from ensmix.augment.mixer import blend, partners
from ensmix.core.component import Positive
from ensmix.core.types import Batch, Problem

Unsure = Float[Array, " outputs"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExMixupV1(Augmentation):
    """By a fair coin, mixes `(x_i, y_i)` with `(x_j, y_j)` or with `(2 x_i - x_j, u)`.

    The weight is `lam ~ Beta(alpha, alpha)`, unfolded, and nothing is clipped. The state is the
    target u of an input beyond the data: here, the uniform distribution.
    """

    short_name = "ex_mixup_v1"

    alpha: Positive = 1.0
    """The mixing weight is drawn from Beta(alpha, alpha)."""

    def init(self, problem: Problem) -> Unsure:
        return jnp.full(problem.num_classes, 1 / problem.num_classes, jnp.float32)

    def apply(self, state: Unsure, key: PRNGKeyArray, batch: Batch) -> Batch:
        weight_key, coin_key = jax.random.split(key)
        lam = symmetric_beta(weight_key, jnp.full(batch.labels.shape, self.alpha))
        beyond = (uniform(coin_key, lam.shape) < 0.5).astype(lam.dtype)
        unsure = jnp.zeros_like(batch.targets).at[..., : len(state)].set(state[None, None])

        inputs, targets = partners(batch.inputs), partners(batch.targets)
        inputs = blend(beyond, 2 * batch.inputs - inputs, inputs)
        targets = blend(beyond, unsure, targets)
        return batch.replace(
            inputs=blend(lam, batch.inputs, inputs), targets=blend(lam, batch.targets, targets)
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExMixupV2(ExMixupV1):
    """Ex-mixup-v1 with u as an extra class, whose probability is the epistemic uncertainty."""

    short_name = "ex_mixup_v2"
    extra_classes = 1

    def init(self, problem: Problem) -> Unsure:
        return jax.nn.one_hot(problem.num_classes, problem.num_classes + 1)
