"""The contract of an augmentation."""

import abc
import dataclasses
from typing import ClassVar

from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Component
from ensmix.core.types import Batch, Problem, PyTree
from ensmix.metrics import LabelledPredictions


@dataclasses.dataclass(frozen=True, kw_only=True)
class Augmentation(Component, abc.ABC):
    """Transforms a batch. Only `apply` is required.

    Anything that changes during training belongs in the state, a pytree of arrays whose shapes
    stay fixed. It is replicated on every device and saved in checkpoints.
    """

    needs_validation: ClassVar[bool] = False
    extra_classes: ClassVar[int] = 0
    """Outputs to add after the data's classes. `batch.targets` has a column for each."""

    def init(self, problem: Problem) -> PyTree:
        """Returns the state before training."""
        return ()

    @abc.abstractmethod
    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        """Returns the transformed batch. Runs under `jax.jit`."""

    def observe(self, state: PyTree, batch: Batch, logits: Float[Array, "B K C"]) -> PyTree:
        """Returns the state after a step, given the batch that the model saw. Runs under jit."""
        return state

    def adapt(self, state: PyTree, validation: LabelledPredictions) -> PyTree:
        """Returns the state after an epoch, given the members' predictions. Runs on the host."""
        return state

    def summary(self, state: PyTree) -> dict[str, ArrayLike]:
        """Returns values to log after each epoch. The report draws those shaped `[K, C]`.

        If a name starts with "group_", the second axis is taken to be over the groups.
        """
        return {}
