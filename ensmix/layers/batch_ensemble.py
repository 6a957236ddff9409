"""BatchEnsemble's layers (Wen, Tran and Ba 2020, arXiv:2002.06715).

Member k has the weights `W * s_k r_k^T`. They are never formed: all members run in one pass, as
`op(x * s_k, W) * r_k`. The number of members is read from the input's second axis.
At a higher rank the weights are `W * sum_i s_ki r_ki^T`, and there is a pass for each term.
"""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.types import Convolve
from ensmix.layers.convolution import convolve, he_normal
from ensmix.layers.members import scaled, spread


class BatchEnsembleDense(nn.Module):
    """A dense layer with a shared kernel, and factors and a bias for each member."""

    features: int
    use_bias: bool = True
    random_sign_init: float = -0.5
    """At v <= 0, r and s start as Normal(1, |v|); at v > 0, as +1 with probability v, else -1."""
    kernel_init: Callable[..., Array] = he_normal
    dtype: DTypeLike | None = None
    """The type of the computation; by default the input's. Parameters are always float32."""
    rank: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "B K ... C"]) -> Float[Array, "B K ... D"]:
        if x.ndim < 3:
            raise ValueError(f"Expected [batch, members, ..., features], but got {x.shape}.")
        x = x.astype(self.dtype or jnp.result_type(x, float))
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        y = _with_factors(self, x, lambda s: jnp.dot(scaled(x, s), kernel.astype(x.dtype)))
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, (x.shape[1], self.features))
            y = y + spread(bias, y)
        return y


class BatchEnsembleConv(nn.Module):
    """A two-dimensional convolution with a shared kernel, factors for each member, and no bias."""

    features: int
    kernel_size: tuple[int, int] = (3, 3)
    strides: int = 1
    padding: str = "SAME"
    random_sign_init: float = -0.5
    """How r and s start, as in `BatchEnsembleDense`."""
    kernel_init: Callable[..., Array] = he_normal
    dtype: DTypeLike | None = None
    convolve: Convolve = convolve
    rank: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"]) -> Float[Array, "B K H2 W2 D"]:
        if x.ndim != 5:
            raise ValueError(f"Expected [batch, members, H, W, channels], but got {x.shape}.")
        x = x.astype(self.dtype or jnp.result_type(x, float))
        shape = (*self.kernel_size, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape)
        return _with_factors(
            self, x, lambda s: self.convolve(x, s, kernel, self.strides, self.padding)
        )


def factor(
    layer: nn.Module, name: str, shape: tuple[int, int], random_sign_init: float, rank: int
) -> Float[Array, "*rank K C"]:
    """Returns the layer's parameter "r" or "s". Above rank 1, it has a first axis for the terms."""

    def initial(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
        if random_sign_init > 0:
            drawn = jnp.where(jax.random.bernoulli(key, random_sign_init, shape), 1.0, -1.0)
        else:
            drawn = 1 + abs(random_sign_init) * jax.random.normal(key, shape)
        # Dividing r makes the weights start at the same size whatever the rank.
        return drawn / rank if name == "r" else drawn

    return layer.param(name, initial, shape if rank == 1 else (rank, *shape))


def _with_factors(
    layer: BatchEnsembleDense | BatchEnsembleConv,
    x: Array,
    shared: Callable[[Float[Array, "K C"]], Array],
) -> Array:
    """Returns `sum_i shared(s_i) * r_i`."""

    def term(s: Array, r: Array) -> Array:
        return scaled(shared(s), r)

    s, r = (
        factor(layer, name, (x.shape[1], features), layer.random_sign_init, layer.rank)
        for name, features in (("s", x.shape[-1]), ("r", layer.features))
    )
    return term(s, r) if layer.rank == 1 else functools.reduce(jnp.add, map(term, s, r))
