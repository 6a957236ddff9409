"""The contract of a mixer: an augmentation that combines each example with a partner."""

import abc
import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.distributions import symmetric_beta
from ensmix.core.component import NonNegative
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mixer(Augmentation):
    """Mixes every row if it is in the chain or, under a `Gate`, the rows that the gate chooses."""

    alpha: NonNegative = 0.2
    """The mixing weight is drawn from Beta(alpha, alpha)."""

    @abc.abstractmethod
    def mix(
        self, key: PRNGKeyArray, batch: Batch, partners: Batch, lam: Float[Array, "B K"]
    ) -> Batch:
        """Each row keeps the share `lam`, from 0.5 to 1, and takes the rest from its partner."""

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        return self.mix_at(key, batch, jnp.full(batch.labels.shape, self.alpha))

    def mix_at(self, key: PRNGKeyArray, batch: Batch, alpha: Float[Array, "B K"]) -> Batch:
        """Mixes each row with its own `alpha`. Where that is 0, the row is left as it is."""
        lam, others = draw_mixing_weights(key, alpha), jax.tree.map(partners, batch)
        mixed = self.mix(jax.random.fold_in(key, 1), batch, others, lam)
        if self._is_exact_at_one:
            return mixed
        return jax.tree.map(
            lambda new, old: jnp.where(_expand_like(alpha > 0, old), new, old), mixed, batch
        )

    @property
    def _is_exact_at_one(self) -> bool:
        """Whether `mix` is known to leave a row as it is when its `lam` is 1."""
        return False


def draw_mixing_weights(key: PRNGKeyArray, alpha: Float[Array, "B K"]) -> Float[Array, "B K"]:
    """Draws mixing weights, folded to `max(lam, 1 - lam)` so a row's own label stays dominant."""
    mixed = alpha > 0
    lam = symmetric_beta(key, jnp.where(mixed, alpha, 1.0))
    return jnp.where(mixed, jnp.maximum(lam, 1 - lam), 1.0)


def partners(values: Float[Array, "B K ..."]) -> Float[Array, "B K ..."]:
    """Pairs each row with the next. Batches are shuffled, so a random partner gains nothing.

    It would also add an all-gather.
    """
    if len(values) < 2:
        raise InputError(
            "Each member sees one example a step, so mixup has no partner for it. "
            "Raise train.batch_size until each sees two or more."
        )
    return jnp.roll(values, -1, axis=0)


def blend(weight: Float[Array, "B K ..."], first: Array, second: Array) -> Float[Array, "B K ..."]:
    """Returns `weight * first + (1 - weight) * second`. `weight` spans their leading axes."""
    weight = _expand_like(weight, first)
    return weight * first + (1 - weight) * second


def _expand_like(values: Array, like: Array) -> Array:
    return jnp.expand_dims(values, range(values.ndim, like.ndim))
