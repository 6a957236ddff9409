"""Label smoothing (Szegedy et al. 2016, arXiv:1512.00567)."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.core.component import Fraction
from ensmix.core.types import Batch, Problem


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelSmoothing(Augmentation):
    """`(1 - amount) y + amount / C`. The state is the uniform distribution on the C classes."""

    short_name = "label_smoothing"

    amount: Fraction = 0.1
    """The share of each target that is spread over all classes."""

    def init(self, problem: Problem) -> Float[Array, " C"]:
        return jnp.full(problem.num_classes, 1 / problem.num_classes, jnp.float32)

    def apply(self, state: Float[Array, " C"], key: PRNGKeyArray, batch: Batch) -> Batch:
        share = self.amount * state[None, None]
        # Outputs that another augmentation added after the classes get none of it.
        targets = ((1 - self.amount) * batch.targets).at[..., : len(state)].add(share)
        return batch.replace(targets=targets)
