"""The rank-1 Bayesian network (Dusenberry et al. 2020, arXiv:2005.07186)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import Derived, Fraction, NonNegative, Positive, UsualNumber
from ensmix.core.context import Context
from ensmix.core.types import Role
from ensmix.ensembles.factored import Factored
from ensmix.ensembles.plain_layers import PlainLayers
from ensmix.layers.batch_norm import normalised
from ensmix.layers.convolution import he_normal
from ensmix.layers.members import spread


class Rank1Bayesian(Factored):
    """A BatchEnsemble whose r and s are Gaussians, drawn anew for each training example.

    It predicts with their means; the predictor `mc_dropout` averages over draws.
    """

    short_name = "rank1_bayesian"

    num_examples: Derived[int] = 1
    total_passes: Derived[int] = 1

    mean_spread: NonNegative = UsualNumber(0.5)
    """The means start as Normal(1, this)."""
    deviation: Positive = 0.03
    """What each Gaussian's deviation starts at."""
    prior_deviation: Positive = 0.1
    """The prior is Normal(1, this)."""
    annealing: Fraction = 0.8
    """The share of the run over which the KL term's weight rises from 0 to 1."""

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        return super().in_context(
            context, num_examples=context.num_examples, total_passes=context.total_passes, **keys
        )

    def setup(self) -> None:
        self.passes = self.variable("progress", "passes", jnp.zeros, ())

    def layers(self, train: bool) -> "_Layers":
        if train and self.is_mutable_collection("progress"):
            self.passes.value += 1
        annealed = jnp.minimum(self.passes.value / max(1, self.annealing * self.total_passes), 1)
        factor = functools.partial(
            _Factor, self.mean_spread, self.deviation, self.prior_deviation, train
        )
        kl_weight = annealed / self.num_examples
        return _Layers(
            train, self.convolve, self.norm_groups, factor, kl_weight, self.sync_batch_norm
        )

    @nn.nowrap
    def role(self, path: tuple[str, ...]) -> Role:
        return "factor" if path[-1] in ("mean", "log_deviation") else super().role(path)


class _Factor(nn.Module):
    """Multiplies by one of r and s, and sows the members' mean KL divergence from the prior."""

    mean_spread: float
    deviation: float
    prior_deviation: float
    train: bool

    @nn.compact
    def __call__(self, x: Float[Array, "B K ... C"], kl_weight: Array) -> Array:
        shape = (x.shape[1], x.shape[-1])
        mean = self.param("mean", lambda key: 1 + self.mean_spread * jax.random.normal(key, shape))
        log_deviation = self.param(
            "log_deviation", lambda _: jnp.log(jnp.full(shape, self.deviation))
        )

        log_ratio = log_deviation - jnp.log(self.prior_deviation)
        distance = (mean - 1) / self.prior_deviation
        divergence = (jnp.exp(2 * log_ratio) + distance**2 - 1) / 2 - log_ratio
        self.sow("losses", "kl", kl_weight * divergence.sum(axis=-1).mean())

        wide = x.astype(jnp.float32)  # So that the factor's gradient is summed in float32.
        factor = spread(mean, wide)
        if self.has_rng(stream := "sample" if self.train else "dropout"):
            # In prediction all rows share a draw, so that none depends on its place in the batch.
            rows = len(x) if self.train else 1
            noise = jax.random.normal(self.make_rng(stream), (rows, *factor.shape[1:]), x.dtype)
            factor += spread(jnp.exp(log_deviation), wide) * noise.astype(wide.dtype)
        return (wide * factor).astype(x.dtype)


class _Dense(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x: Array, between_factors: Callable[..., Array]) -> Array:
        kernel = self.param("kernel", he_normal, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (x.shape[1], self.features))
        y = between_factors(x, lambda x: jnp.dot(x, kernel.astype(x.dtype)), "")
        return y + spread(bias, y)


@dataclasses.dataclass(frozen=True)
class _Layers(PlainLayers):
    factor: Callable[..., _Factor]
    kl_weight: Array
    sync_batch_norm: bool

    def conv(
        self,
        x: Array,
        features: int,
        size: int,
        *,
        stride: int = 1,
        padding: str = "SAME",
        name: str,
    ) -> Array:
        shared = functools.partial(
            super().conv, features=features, size=size, stride=stride, padding=padding, name=name
        )
        return self._between_factors(x, shared, f"{name}_")

    def dense(self, x: Array, features: int, *, name: str) -> Array:
        return _Dense(features, name=name)(x, self._between_factors)

    def norm(self, x: Array, *, relu: bool = False, name: str) -> Array:
        return normalised(x, self.sync_batch_norm, self.train, relu, name, self.norm_groups)

    def _between_factors(self, x: Array, shared: Callable[[Array], Array], prefix: str) -> Array:
        y = shared(self.factor(name=f"{prefix}s")(x, self.kl_weight))
        return self.factor(name=f"{prefix}r")(y, self.kl_weight)
