"""Learning-rate schedules."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import Fraction
from ensmix.optim.base import Schedule


@dataclasses.dataclass(frozen=True, kw_only=True)
class StepDecay(Schedule):
    """A linear warm-up, then a constant rate that drops at each milestone."""

    short_name = "step_decay"

    warmup: Fraction = 0.0
    """The share of the run over which the rate rises."""
    milestones: tuple[Fraction, ...] = ()
    """Where the rate drops, as shares of the run."""
    factor: Fraction = 0.1
    """What each drop multiplies it by."""

    def __call__(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        share = jnp.minimum(progress / self.warmup, 1)
        for milestone in self.milestones:
            share *= jnp.where(progress >= milestone, self.factor, 1)
        return share


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearDecay(Schedule):
    """A linear warm-up, then a straight line down to zero."""

    short_name = "linear_decay"

    warmup: Fraction = 1 / 6
    """The share of the run over which the rate rises."""

    def __call__(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        return jnp.minimum(progress / self.warmup, (1 - progress) / (1 - self.warmup))
