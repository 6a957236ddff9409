"""The contract of a loss."""

import abc
import dataclasses

import optax
from jaxtyping import Array, Float

from ensmix.core.component import Component
from ensmix.core.errors import InputError
from ensmix.core.types import Batch


@dataclasses.dataclass(frozen=True, kw_only=True)
class Loss(Component, abc.ABC):
    @abc.abstractmethod
    def __call__(self, logits: Float[Array, "B K C"], batch: Batch) -> Float[Array, "B K"]:
        """Returns a loss for each row and member, for the ensemble to average. Runs under jit.

        `batch.targets` are probabilities, and after mixing they are not one-hot.
        """

    def checked(self, logits: Float[Array, "B K C"], batch: Batch) -> Float[Array, "B K"]:
        """Calls the loss, and refuses values that would be averaged in the wrong way."""
        if (values := self(logits, batch)).shape != logits.shape[:2]:
            raise InputError(
                f"{type(self).__name__} gives values of shape {values.shape}. Make it give one for "
                f"each row and member, {logits.shape[:2]}, by reducing only over the classes."
            )
        return values


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrossEntropy(Loss):
    """`-sum_c y_c log p_c`, for the targets y and the probabilities p."""

    short_name = "cross_entropy"

    def __call__(self, logits: Float[Array, "B K C"], batch: Batch) -> Float[Array, "B K"]:
        return optax.softmax_cross_entropy(logits, batch.targets)
