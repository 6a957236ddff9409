"""The contract of an objective."""

import abc
import dataclasses
from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.augment.base import Augmentation
from ensmix.core.component import Component
from ensmix.core.context import Context
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, PyTree
from ensmix.objectives.learner import Learner

Figures = dict[str, Float[Array, ""]]
Links = Mapping[str, Augmentation]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective(Component, abc.ABC):
    """Turns a batch into the loss that a step lowers. Only `__call__` is required."""

    @abc.abstractmethod
    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        """Returns the loss, and any figures to log. `batch` is augmented. Runs under `jax.jit`."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        """Raises an `InputError` if it cannot work for such a run. Called before training."""
        return

    def completed(self, links: Links, context: Context) -> Links:
        """Returns the chain of augmentations, with any that it needs and the config lacks."""
        return links

    def load(self) -> PyTree:
        """Returns any fixed arrays that it needs. It finds them again as `model.loaded`."""
        return None

    def checked(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        """Calls the objective, and refuses what could not be lowered or logged."""
        match self(batch, model):
            case loss, Mapping() as figures if not any(map(jnp.ndim, (loss, *figures.values()))):
                return loss, {name: jnp.float32(value) for name, value in figures.items()}
        raise InputError(
            f"{type(self).__name__} must return the loss and a dict of figures, which may be "
            "empty. Each must be one number. Reduce a term with model.average."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Supervised(Objective):
    """The config's loss on the augmented batch, in one pass."""

    short_name = "supervised"

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        return model.loss(model(batch).logits, batch), {}
