"""Stochastic weight averaging (Izmailov et al. 2018, arXiv:1803.05407)."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ensmix.averaging.base import Averaging
from ensmix.core.component import Fraction


@dataclasses.dataclass(frozen=True, kw_only=True)
class SWA(Averaging):
    """The plain mean of the weights after each of the last steps. It leaves the schedule alone."""

    short_name = "swa"

    start: Fraction = 0.75
    """The share of the run that passes before the mean begins."""

    def share(self, step: Int[Array, ""], total_steps: int) -> Float[Array, ""]:
        return 1 / jnp.maximum(step - round(self.start * total_steps), 1)
