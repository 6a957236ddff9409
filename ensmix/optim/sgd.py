"""Stochastic gradient descent with momentum."""

import dataclasses

import jax
import optax

from ensmix.core.component import Fraction, NonNegative, Positive
from ensmix.core.types import PyTree, Role
from ensmix.optim.base import Optimizer


@dataclasses.dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    short_name = "sgd"

    momentum: Fraction = 0.9
    """The decay of the gradients' running sum."""
    nesterov: bool = True
    """Take the gradient one step ahead."""
    l2: NonNegative = 0.0
    """Adds `l2 * sum(w^2)` to the loss: a weight decay of `2 * l2`, applied before momentum."""
    l2_roles: tuple[Role, ...] = ("kernel", "norm", "head")
    """The parameters that `l2` covers."""
    clip_norm: Positive | None = None
    """A gradient that is longer than this is scaled down to it, before `l2` and momentum."""

    def build(self, rate: optax.Schedule, roles: PyTree) -> optax.GradientTransformation:
        decayed = jax.tree.map(lambda role: role in self.l2_roles, roles)
        steps = optax.chain(
            optax.add_decayed_weights(2 * self.l2, decayed),
            optax.sgd(rate, self.momentum, self.nesterov),
        )
        if self.clip_norm is None:  # A stored checkpoint holds the state of the bare chain.
            return steps
        return optax.chain(optax.clip_by_global_norm(self.clip_norm), steps)
