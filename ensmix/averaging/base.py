"""The contract of a way to average weights."""

import abc
import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Int

from ensmix.core.component import Component, Count, Derived
from ensmix.core.types import PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Averaging(Component, abc.ABC):
    """Keeps an average beside the weights that train. It never changes how those train."""

    batches: Count = 50
    """Training batches that renew the average's batch norm statistics at the end."""
    use: Literal["average", "last"] = "average"
    """The weights that the finished run predicts with. `ensmix evaluate` can change it."""

    @abc.abstractmethod
    def share(self, step: Int[Array, ""], total_steps: int) -> ArrayLike:
        """Returns the share of the average to replace by the weights after `step` (from 1).

        At 1 the average starts afresh, and at 0 it stays as it is. Runs under `jax.jit`.
        """

    def update(
        self, average: PyTree, variables: PyTree, step: Int[Array, ""], total_steps: int
    ) -> PyTree:
        """Moves the average towards `variables`. Step 1 restarts it, and integers are copied."""
        share = jnp.where(step == 1, 1.0, self.share(step, total_steps))

        def moved(old: Array, new: Array) -> Array:
            is_real = jnp.issubdtype(new.dtype, jnp.floating)
            return (old + share * (new - old)).astype(new.dtype) if is_real else new

        return jax.tree.map(moved, average, variables)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoAveraging(Averaging):
    """The run ends with its last weights. It has none of the keys above."""

    short_name = "none"

    batches: Derived[int] = 0
    use: Derived[Literal["last"]] = "last"

    def share(self, step: Int[Array, ""], total_steps: int) -> float:
        return 1
