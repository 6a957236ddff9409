"""The contracts of an optimizer and of a schedule."""

import abc
import dataclasses

import optax
from jaxtyping import Array, Float

from ensmix.core.component import Component, Positive
from ensmix.core.types import PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Optimizer(Component, abc.ABC):
    learning_rate: Positive = 0.1
    """The peak rate. It is never rescaled for the batch size or the number of devices."""

    @abc.abstractmethod
    def build(self, rate: optax.Schedule, roles: PyTree) -> optax.GradientTransformation:
        """Builds the update. `rate` maps a step to its rate; `roles` has each parameter's role."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule(Component, abc.ABC):
    """Works in fractions of the run, so that it keeps its shape when `train.epochs` changes."""

    @abc.abstractmethod
    def __call__(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        """Returns the share of the peak rate to use at `progress`, in (0, 1), through the run."""
