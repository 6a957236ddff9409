"""AdamW (Loshchilov and Hutter 2019, arXiv:1711.05101), the usual choice for fine-tuning."""

import dataclasses

import jax
import optax

from ensmix.core.component import NonNegative, Positive
from ensmix.core.types import PyTree
from ensmix.optim.base import Optimizer


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdamW(Optimizer):
    short_name = "adamw"

    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.01
    """Each step shrinks the kernels by this times the rate."""
    head_boost: Positive = 1.0
    """The head, which has everything to learn, takes this many times the rate."""

    def build(self, rate: optax.Schedule, roles: PyTree) -> optax.GradientTransformation:
        kernels, head = (jax.tree.map(kind.__eq__, roles) for kind in ("kernel", "head"))
        return optax.chain(
            optax.adamw(rate, weight_decay=self.weight_decay, mask=kernels),
            optax.masked(optax.scale(self.head_boost), head),
        )
