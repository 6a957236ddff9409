"""A convolution whose kernel all members share."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.layers.members import scaled


def convolve(x: Array, s: Array | None, kernel: Array, stride: int, padding: str) -> Array:
    """Implements `Convolve` directly. It is the reference, and the form that accelerators run."""
    y = convolve_images(scaled_images(x, s), kernel.astype(x.dtype), stride, padding)
    return y.reshape(*x.shape[:2], *y.shape[1:])


def he_normal(key: PRNGKeyArray, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
    """Draws Flax's `he_normal` as a matrix, which compiles several times as fast."""
    matrix = (math.prod(shape[:-1]), shape[-1])
    return jax.nn.initializers.he_normal()(key, matrix, dtype).reshape(shape)


def scaled_images(x: Float[Array, "B K H W C"], s: Array | None) -> Float[Array, "N H W C"]:
    return (x if s is None else scaled(x, s)).reshape(-1, *x.shape[2:])


def convolve_images(x: Float[Array, "N H W C"], kernel: Array, stride: int, padding: str) -> Array:
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
