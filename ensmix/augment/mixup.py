"""Mixup (Zhang et al. 2018, arXiv:1710.09412)."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import symmetric_beta
from ensmix.errors import InputError
from ensmix.fields import NonNegative
from ensmix.types import Batch, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mixup(Augmentation):
    """`x = lam x_i + (1 - lam) x_j`, and likewise the targets, with `lam ~ Beta(alpha, alpha)`."""

    short_name = "mixup"

    alpha: NonNegative = 0.2

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        return mix(key, batch, jnp.full(batch.labels.shape, self.alpha))


def mix(key: PRNGKeyArray, batch: Batch, alpha: Float[Array, "B K"]) -> Batch:
    """Mixes each row with the next of its member. A row whose `alpha` is 0 is left as it is.

    The weight is folded to `max(lam, 1 - lam)`, so a row's own label stays the dominant one.
    Batches are already shuffled; a random partner would only add an all-gather.
    """
    if len(alpha) < 2:
        raise InputError(
            "Each member sees one example a step, so mixup has no partner for it. "
            "Raise train.batch_size until each sees two or more."
        )
    mixed = alpha > 0
    lam = symmetric_beta(key, jnp.where(mixed, alpha, 1.0))
    lam = jnp.where(mixed, jnp.maximum(lam, 1 - lam), 1.0)

    def blend(values: Array) -> Array:
        weight = jnp.expand_dims(lam, range(2, values.ndim))
        return weight * values + (1 - weight) * jnp.roll(values, -1, axis=0)

    return batch.replace(inputs=blend(batch.inputs), targets=blend(batch.targets))
