"""A dense layer that multiplies 8-bit integers, which CPUs do several times as fast as floats."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8

from ensmix.layers.whole import keep_whole

# Seven bits, since a CPU without VNNI adds pairs of products in 16 bits, which would overflow.
_LARGEST_WEIGHT = 63
LARGEST_INPUT, TINY = 127, 1e-12


def int8_dense(x: Array, features: int, *, name: str) -> Array:
    """Applies a layer that has the parameters of an `nn.Dense`, and rounds them itself."""
    return nn.Dense(features, dot_general=_dot_general, name=name)(x)


def _dot_general(x: Array, kernel: Float[Array, "D F"], *_: Any, **__: Any) -> Array:
    steps = jnp.abs(kernel).max(axis=0, keepdims=True) / _LARGEST_WEIGHT + TINY
    rounded = jnp.rint(kernel / steps).astype(jnp.int8)
    return (int8_product(x.reshape(-1, len(kernel)), rounded) * steps).reshape(*x.shape[:-1], -1)


@keep_whole
def int8_product(x: Float[Array, "N D"], kernel: Int8[Array, "D F"]) -> Float[Array, "N F"]:
    """Multiplies in 8 bits. Each row has its own scale, so no image affects another."""
    steps = jnp.abs(x).max(axis=1, keepdims=True) / LARGEST_INPUT + TINY
    rounded = jnp.rint(x / steps).astype(jnp.int8)
    return jnp.dot(rounded, kernel, preferred_element_type=jnp.int32).astype(x.dtype) * steps
