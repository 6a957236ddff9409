"""The focal loss (Lin et al. 2017, arXiv:1708.02002)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import NonNegative
from ensmix.core.types import Batch
from ensmix.losses.base import Loss


@dataclasses.dataclass(frozen=True, kw_only=True)
class Focal(Loss):
    """`-sum_c y_c (1 - p_c)^gamma log p_c`: examples that are already learned count for less."""

    short_name = "focal"

    gamma: NonNegative = 2.0
    """At 0, it is the cross-entropy."""

    def __call__(self, logits: Float[Array, "B K C"], batch: Batch) -> Float[Array, "B K"]:
        log_probs = jax.nn.log_softmax(logits)
        # Kept from 0, where a power below 1 has an infinite slope.
        doubt = jnp.maximum(-jnp.expm1(log_probs), 1e-12)
        return -(batch.targets * doubt**self.gamma * log_probs).sum(axis=-1)
