"""CAMixup by forgetting counts (Wen et al. 2021, arXiv:2010.09875). It needs no validation data."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from ensmix.augment.gate import Gate
from ensmix.augment.mixer import partners
from ensmix.core.types import Batch, Problem

_COUNT_BITS = 12  # A count rises at most every second sighting, so this is 8,000 epochs.


class Forgetting(struct.PyTreeNode):
    counts: Int[Array, "K N"]
    """How often each member has gone from right to wrong on each training example."""
    was_right: Bool[Array, "K N"]
    twice_median: Int[Array, " K"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ForgettingCAMixup(Gate):
    """Mixes a pair if its two counts sum to more than twice the member's median count."""

    short_name = "forgetting_camixup"

    def init(self, problem: Problem) -> Forgetting:
        counts = jnp.zeros((problem.members, problem.num_examples), jnp.int32)
        return Forgetting(counts, counts > 0, counts[:, 0])

    def alphas(self, state: Forgetting, batch: Batch) -> Float[Array, "B K"]:
        counts = state.counts[_state_index(batch)]
        is_hard = counts + partners(counts) > state.twice_median[None, :]
        return jnp.where(is_hard, self.alpha, 0.0)

    def observe(self, state: Forgetting, batch: Batch, logits: Float[Array, "B K C"]) -> Forgetting:
        places, right = _state_index(batch), logits.argmax(axis=-1) == batch.labels
        # An example that a batch holds twice is one sighting, and right only if both are.
        seen = jnp.zeros_like(state.was_right).at[places].max(batch.mask)
        wrong = jnp.zeros_like(state.was_right).at[places].max(batch.mask & ~right)
        counts = state.counts + (state.was_right & wrong).astype(jnp.int32)
        return Forgetting(counts, jnp.where(seen, ~wrong, state.was_right), _twice_median(counts))

    def summary(self, state: Forgetting) -> dict[str, ArrayLike]:
        return {"mean_count": np.mean(np.asarray(state.counts))}


def _state_index(batch: Batch) -> tuple[Int[Array, "1 K"], Int[Array, "B K"]]:
    return jnp.arange(batch.index.shape[1])[None, :], batch.index


def _twice_median(counts: Int[Array, "K N"]) -> Int[Array, " K"]:
    """Sums the two middle values. It bisects, since a sort would cost more than the step."""
    size = counts.shape[1]
    ranks = jnp.array([[(size - 1) // 2, size // 2]])
    middle = jnp.zeros((len(counts), 2), jnp.int32)
    for bit in reversed(range(_COUNT_BITS)):
        trial = middle + 2**bit
        below = (counts[:, None, :] < trial[:, :, None]).sum(axis=-1)
        middle = jnp.where(below <= ranks, trial, middle)
    return middle.sum(axis=-1)
