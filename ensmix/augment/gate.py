"""The contract of a gate: it chooses the rows to mix, and leaves the mixing to any mixer."""

import abc
import dataclasses

from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.mixer import Mixer
from ensmix.augment.mixup import Mixup
from ensmix.core.component import Derived, NonNegative
from ensmix.core.types import Batch, PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gate(Augmentation):
    """Mixes only the rows that it chooses, with the mixer that the config gives under `mixer`.

    The gate's `alpha` replaces the mixer's own.
    """

    mixer: Derived[Mixer] = dataclasses.field(default_factory=Mixup)

    alpha: NonNegative = 0.2
    """Where the gate is on, the mixing weight is drawn from Beta(alpha, alpha)."""

    @abc.abstractmethod
    def alphas(self, state: PyTree, batch: Batch) -> Float[Array, "B K"]:
        """Returns each row's `alpha`, or 0 to leave the row unmixed. Runs under `jax.jit`."""

    def apply(self, state: PyTree, key: PRNGKeyArray, batch: Batch) -> Batch:
        return self.mixer.mix_at(key, batch, self.alphas(state, batch))
