"""`convolve`, rearranged for XLA's CPU backend. It gives the same results up to rounding."""

import functools
import itertools

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as materialised
from jaxtyping import Array, Float

from ensmix.layers import winograd
from ensmix.layers.convolution import convolve_images, scaled_images

# Below these, Winograd's transforms cost more than the multiplications that they save.
_WINOGRAD_CHANNELS, _WINOGRAD_TILES = 48, 32
_IMAGE_CHANNELS, _NARROW_CHANNELS = 4, 16


def cpu_convolve(x: Array, s: Array | None, kernel: Array, stride: int, padding: str) -> Array:
    """Implements `Convolve` in float32, since XLA's CPU convolutions have nothing narrower."""
    wide = x.astype(jnp.float32)
    if s is not None and x.shape[-1] <= _IMAGE_CHANNELS:
        # With `s` in the kernel, a first layer needs no gradient for the pixels.
        kernels = kernel[None] * s[:, None, None, :, None]
        y = jnp.stack([_fastest(wide[:, k], kernels[k], stride, padding) for k in range(len(s))], 1)
    else:
        y = _fastest(scaled_images(wide, s), kernel, stride, padding)
    return y.reshape(*x.shape[:2], *y.shape[-3:]).astype(x.dtype)


def unfused_convolve(x: Array, s: Array | None, kernel: Array, stride: int, padding: str) -> Array:
    """Implements `Convolve` with the arithmetic of `convolve`, but lets nothing fuse into it."""
    y = _direct(scaled_images(x, s), kernel.astype(x.dtype), stride, padding)
    return y.reshape(*x.shape[:2], *y.shape[1:])


def _fastest(x: Float[Array, "N H W C"], kernel: Array, stride: int, padding: str) -> Array:
    count, height, width, _ = x.shape
    margins = jax.lax.padtype_to_pads((height, width), kernel.shape[:2], (stride, stride), padding)
    for side, margin, reach in zip((height, width), margins, kernel.shape[:2], strict=True):
        if (side + sum(margin) - reach) // stride + 1 < reach:
            return _as_one_product(jnp.pad(x, ((0, 0), *margins, (0, 0))), kernel, stride)
    if (kernel.shape[:2], stride, padding) == ((3, 3), 1, "SAME"):
        is_tiled = height % winograd.TILE == width % winograd.TILE == 0
        tiles = count * height * width // winograd.TILE**2 if is_tiled else 0
        if min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS and tiles >= _WINOGRAD_TILES:
            return winograd.winograd(x, kernel)
        if max(kernel.shape[2:]) <= _NARROW_CHANNELS and width % 2 == 0:
            return _in_pairs(x, kernel)
    return _direct(x, kernel, stride, padding)


def _as_one_product(padded: Float[Array, "N H W C"], kernel: Array, stride: int) -> Array:
    """Handles an output smaller than the kernel, where XLA's own is up to 100 times as slow."""
    rows, columns, _, features = kernel.shape
    height, width = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1
    taps = [
        padded[:, top : top + height : stride, left : left + width : stride]
        for top, left in itertools.product(range(rows), range(columns))
    ]
    windows = _reshaped(jnp.stack(taps, axis=3), -1, kernel.size // features)
    return (windows @ kernel.reshape(-1, features)).reshape(*taps[0].shape[:3], features)


def _in_pairs(x: Float[Array, "N H W C"], kernel: Float[Array, "3 3 C D"]) -> Array:
    """Takes two neighbouring pixels as one, since XLA is slow to gather a narrow one's channels."""
    count, height, width, channels = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    pairs = _reshaped(padded, count, height + 2, -1, 2 * channels)
    # The left pixel of a pair sees the first three of four pixels, and the right the last three.
    sides = [jnp.pad(kernel, ((0, 0), margins, (0, 0), (0, 0))) for margins in ((0, 1), (1, 0))]
    both = jnp.concatenate(sides, axis=-1).reshape(3, 2, 2 * channels, -1)
    return _reshaped(_direct(pairs, both, 1, "VALID"), count, height, width, -1)


def _reshaped(x: Array, *shape: int) -> Array:
    """Reshapes between barriers, since XLA cannot vectorise a fused change of the last axis."""
    return materialised(materialised(x).reshape(shape))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _direct(x: Float[Array, "N H W C"], kernel: Array, stride: int, padding: str) -> Array:
    """Runs XLA's convolution, with its operands materialised.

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
