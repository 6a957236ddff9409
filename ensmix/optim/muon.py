"""Muon (Jordan et al. 2024): momentum, made orthogonal. It needs far fewer epochs than SGD."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from optax.contrib import MuonDimensionNumbers, scale_by_muon

from ensmix.core.component import Fraction, NonNegative, Positive, PositiveInt
from ensmix.core.types import PyTree
from ensmix.optim.base import Optimizer


@dataclasses.dataclass(frozen=True, kw_only=True)
class Muon(Optimizer):
    """Muon for the kernels. The head, norms and factors take Nesterov SGD at `learning_rate`."""

    short_name = "muon"

    kernel_rate: Positive = 0.04
    """The peak rate of the kernels. It follows the same schedule."""
    momentum: Fraction = 0.9
    """It applies to all parameters."""
    weight_decay: NonNegative = 0.1
    """Each step shrinks the kernels by this times their rate."""
    min_warmup_steps: PositiveInt = 50
    """SGD's rate takes at least this long to rise. A short run's warm-up would let it diverge."""

    def build(self, rate: optax.Schedule, roles: PyTree) -> optax.GradientTransformation:
        kernels = optax.chain(
            scale_by_muon(beta=self.momentum, weight_dimension_numbers=_as_matrices),
            optax.add_decayed_weights(self.weight_decay),
            optax.scale(self.kernel_rate / self.learning_rate),
            optax.scale_by_learning_rate(rate),
        )

        def ramped(step: Any) -> Array:
            ramp = (jnp.asarray(step, jnp.float32) + 0.5) / self.min_warmup_steps
            return jnp.minimum(rate(step), self.learning_rate * ramp)

        others = optax.sgd(ramped, self.momentum, nesterov=True)
        labels = jax.tree.map(lambda role: "kernels" if role == "kernel" else "others", roles)
        return optax.partition({"kernels": kernels, "others": others}, labels)


def _as_matrices(kernels: PyTree) -> PyTree:
    """Tells Muon to treat each kernel as a matrix from all its other axes to its last."""
    return jax.tree.map(
        lambda w: MuonDimensionNumbers(tuple(range(w.ndim - 1)), w.ndim - 1), kernels
    )
