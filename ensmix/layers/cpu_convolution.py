"""`convolve`, rearranged for XLA's CPU backend. It gives the same results up to rounding."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as materialised
from jaxtyping import Array, Float
from numpy.lib.stride_tricks import sliding_window_view

from ensmix.layers import winograd
from ensmix.layers.convolution import convolve_images, scaled_images

# Below this, Winograd's transforms cost more than the multiplications that they save.
_WINOGRAD_CHANNELS = 32
# Up to this, XLA's convolution cannot fill a vector register from one pixel.
_PATCH_CHANNELS = 4


def cpu_convolve(x: Array, s: Array | None, kernel: Array, stride: int, padding: str) -> Array:
    """A `Convolve`. It computes in float32, since XLA's CPU convolutions have nothing narrower."""
    *_, height, width, channels = x.shape
    wide = x.astype(jnp.float32)
    if channels <= _PATCH_CHANNELS:
        y = _by_patches(wide, s, kernel, stride, padding)
    elif (
        (kernel.shape[:2], stride, padding) == ((3, 3), 1, "SAME")
        and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS
        and height % winograd.TILE == width % winograd.TILE == 0
    ):
        y = winograd.winograd(scaled_images(wide, s), kernel)
    else:
        y = _direct(scaled_images(wide, s), kernel, stride, padding)
    return y.reshape(*x.shape[:2], *y.shape[-3:]).astype(x.dtype)


def _by_patches(x: Array, s: Array | None, kernel: Array, stride: int, padding: str) -> Array:
    """For each member, one matrix product with every patch of its images.

    `s` is folded into the kernel, so that in a first layer its gradient needs none for the pixels.
    """
    size, (rows, _, height, width, channels) = kernel.shape[:2], x.shape
    margins = jax.lax.padtype_to_pads((height, width), size, (stride, stride), padding)

    def member(k: int) -> Array:
        padded = jnp.pad(materialised(x)[:, k], ((0, 0), *margins, (0, 0)))
        positions = np.arange(padded[0].size).reshape(padded.shape[1:])
        index = sliding_window_view(positions, (*size, channels))[::stride, ::stride]
        patches = materialised(padded.reshape(rows, -1)).at[:, index.ravel()]
        patches = materialised(patches.get(mode="promise_in_bounds"))
        folded = (kernel if s is None else kernel * s[k].reshape(1, 1, -1, 1)).reshape(
            -1, kernel.shape[-1]
        )
        y = materialised(patches.reshape(-1, len(folded)) @ folded)
        return y.reshape(rows, *index.shape[:2], -1)

    return jnp.stack([member(k) for k in range(x.shape[1])], axis=1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _direct(x: Float[Array, "N H W C"], kernel: Array, stride: int, padding: str) -> Array:
    """XLA's convolution, with its operands materialised.

    The kernel's gradient transposes them. Left alone, XLA fuses that with whatever produced them,
    and then computes all of it one value at a time.
    """
    return convolve_images(x, kernel, stride, padding)


def _direct_forward(x: Array, kernel: Array, stride: int, padding: str) -> tuple[Array, object]:
    x = materialised(x)
    return convolve_images(x, kernel, stride, padding), (x, kernel)


def _direct_backward(stride: int, padding: str, saved: tuple, dy: Array) -> tuple[Array, Array]:
    _, pullback = jax.vjp(lambda x, kernel: convolve_images(x, kernel, stride, padding), *saved)
    return pullback(materialised(dy))


_direct.defvjp(_direct_forward, _direct_backward)
