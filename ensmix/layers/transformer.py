"""A Vision Transformer as DINOv2 has it (Oquab et al. 2023, arXiv:2304.07193)."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ensmix.layers.members import spread
from ensmix.layers.whole import keep_whole

Tokens = Float[Array, "B K T D"]
Dense = Callable[..., Array]
"""A function with the signature of `Layers.dense`."""

NORM_EPSILON = 1e-6
_CUBIC = -0.75  # PyTorch's choice, which the position embeddings were trained with.


def plain_dense(x: Array, features: int, *, name: str) -> Array:
    return nn.Dense(features, dtype=x.dtype, name=name)(x)


def dense_in_kernels_type(x: Array, features: int, *, name: str) -> Array:
    """Multiplies in the type that the kernel is stored in, and sums in that of `x`."""

    def product(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
        if kernel.dtype == x.dtype:
            return x @ kernel
        rows = x.reshape(-1, len(kernel)).astype(kernel.dtype)
        summed = jnp.dot(rows, kernel, precision="default", preferred_element_type=x.dtype)
        return summed.reshape(*x.shape[:-1], -1)

    def as_they_are(*arrays: Any, **_: Any) -> Any:
        return arrays

    return nn.Dense(features, promote_dtype=as_they_are, dot_general=product, name=name)(x)


class Transformer(nn.Module, kw_only=True):
    """Gives the tokens after chosen blocks, through the final norm. Token 0 is the class token."""

    width: int
    depth: int
    heads: int
    hidden: int
    patch: int
    grid: int
    frozen_blocks: int = 0
    """The number of first blocks that, like the embedding, have plain layers and no gradient."""

    @nn.compact
    def __call__(
        self, images: Float[Array, "B K H W C"], after: tuple[int, ...], dense: Dense = plain_dense
    ) -> list[Tokens]:
        x, norm, taken = self._embedded(images), _LayerNorm(name="norm"), {}
        for block in range(max(after)):
            if self.frozen_blocks and block == self.frozen_blocks:
                x = jax.lax.stop_gradient(x)
            own = plain_dense if block < self.frozen_blocks else dense
            taken[block + 1] = x = _Block(self.heads, self.hidden, name=f"block_{block}")(x, own)
        return [norm(taken[block]) for block in after]

    def _embedded(self, images: Float[Array, "B K H W C"]) -> Tokens:
        """Embeds the patches, after resizing each side to the nearest multiple of `patch`."""
        batch, patch = images.shape[:2], self.patch
        rows, columns = (max(1, round(side / patch)) for side in images.shape[2:4])
        pixels = _resized(images, rows * patch, columns * patch)
        patches = pixels.reshape(*batch, rows, patch, columns, -1).swapaxes(3, 4)
        x = plain_dense(patches.reshape(*batch, rows * columns, -1), self.width, name="patches")

        start = nn.initializers.normal(0.02)
        first = self.param("class_token", start, (self.width,))
        places = self.param("positions", start, (self.grid, self.grid, self.width))
        x += _resized(places, rows, columns).reshape(1, 1, -1, self.width).astype(x.dtype)
        first = jnp.broadcast_to(first.astype(x.dtype), (*batch, 1, self.width))
        return jnp.concatenate([first, x], axis=2)


class _Block(nn.Module):
    heads: int
    hidden: int

    @nn.compact
    def __call__(self, x: Tokens, dense: Dense) -> Tokens:
        width = x.shape[-1]
        joined = dense(_LayerNorm(name="norm_0")(x), 3 * width, name="qkv")
        y = _attention(joined.reshape(-1, x.shape[2], 3 * self.heads, width // self.heads))
        x += self._scaled(dense(y.reshape(x.shape), width, name="out"), "gain_0")
        y = dense(_LayerNorm(name="norm_1")(x), self.hidden, name="up")
        # The exact GELU. Flax's is written with erfc, which ONNX lacks. Runtimes fuse this form.
        y = y * (jax.lax.erf(y / math.sqrt(2)) + 1) * 0.5
        return x + self._scaled(dense(y, width, name="down"), "gain_1")

    def _scaled(self, x: Tokens, name: str) -> Tokens:
        return x * spread(self.param(name, nn.initializers.ones, x.shape[-1:]), x)


class _LayerNorm(nn.Module):
    """`nn.LayerNorm`, in a form that ONNX keeps whole."""

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        return _layer_norm(x, scale, self.param("bias", nn.initializers.zeros, x.shape[-1:]))


@keep_whole
def _layer_norm(x: Tokens, scale: Float[Array, " D"], bias: Float[Array, " D"]) -> Tokens:
    y = jax.nn.standardize(x.astype(jnp.float32), epsilon=NORM_EPSILON)
    return (y * spread(scale, y) + spread(bias, y)).astype(x.dtype)


@keep_whole
def _attention(joined: Float[Array, "N T 3*heads E"]) -> Float[Array, "N T heads*E"]:
    queries, keys, values = jnp.split(joined.swapaxes(1, 2), 3, axis=1)
    logits = jnp.einsum("nhqd,nhkd->nhqk", queries / math.sqrt(keys.shape[-1]), keys)
    weights = jax.nn.softmax(logits.astype(jnp.float32)).astype(joined.dtype)
    return jax.lax.collapse(jnp.einsum("nhqk,nhkd->nhqd", weights, values).swapaxes(1, 2), 2)


def _resized(x: Float[Array, "... H W C"], height: int, width: int) -> Float[Array, "... h w C"]:
    if x.shape[-3:-1] == (height, width):
        return x
    rows, columns = _bicubic(x.shape[-3], height), _bicubic(x.shape[-2], width)
    x = jnp.einsum("hy,...yxc->...hxc", rows.astype(x.dtype), x)
    return jnp.einsum("wx,...hxc->...hwc", columns.astype(x.dtype), x)


def _bicubic(length: int, size: int) -> np.ndarray:
    """Returns a matrix to resample an axis. `jax.image.resize` has another kernel and margin."""
    centres = (np.arange(size) + 0.5) * length / size - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    t = np.abs(centres[:, None] - taps)
    near, far = ((_CUBIC + 2) * t - _CUBIC - 3) * t**2 + 1, _CUBIC * (((t - 5) * t + 8) * t - 4)
    picks = np.eye(length)[taps.clip(0, length - 1)]
    return np.einsum("st,stl->sl", np.where(t <= 1, near, far), picks)
