"""A 3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray 2016, arXiv:1509.09308).

A 4x4 tile of output is `A^T [(G w G^T) * (B^T d B)] A`, from the 6x6 tile of input `d` around it.
That is 36 multiplications where the direct sum has 144, and over all tiles and channels they
are 36 large matrix products.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as materialised
from jaxtyping import Array, Float

TILE = 4
_WINDOW = TILE + 2

# Evaluation at these points, and at infinity, rounds less than the usual 0, +-1, +-2.
_POINTS = np.array([0, 1, -1, 0.5, -2])


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_A = _evaluation(TILE)
_B = np.linalg.inv(_evaluation(_WINDOW)).round(12)
_A_BOTH_SIDES = np.kron(_A, _A).astype(np.float32)
_G_BOTH_SIDES = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)

Images = Float[Array, "N H W C"]
Kernel = Float[Array, "3 3 C D"]
Tiles = Float[Array, "36 tiles C"]


@jax.custom_vjp
def winograd(x: Images, kernel: Kernel) -> Images:
    """Convolves with stride 1 and "same" padding. H and W must be multiples of `TILE`."""
    # Tied to `x`, or XLA would transform every layer's kernel at the start, and hold them all.
    x, kernel = materialised((x, kernel))
    return _to_images(_from_windows(x) @ _from_kernel(kernel, _G_BOTH_SIDES), x.shape)


def _forward(x: Images, kernel: Kernel) -> tuple[Images, tuple[Images, Kernel]]:
    return winograd(x, kernel), (x, kernel)


def _backward(saved: tuple[Images, Kernel], dy: Images) -> tuple[Images, Kernel]:
    """The input's gradient is a convolution of `dy` with the kernel turned round, and the kernel's
    is the adjoint of that. So both start from the same transform of `dy`."""
    x, kernel, dy = materialised((*saved, dy))
    windows, turned = _from_windows(dy), _G_BOTH_SIDES[:, ::-1]
    dx = _to_images(jnp.einsum("tnd,tcd->tnc", windows, _from_kernel(kernel, turned)), x.shape)
    products = jnp.einsum("tnc,tnd->tcd", _from_tiles(x), windows)
    dkernel = jnp.dot(turned.T, products.reshape(_WINDOW**2, -1))
    return materialised((dx, dkernel.reshape(kernel.shape)))


winograd.defvjp(_forward, _backward)


def _from_kernel(kernel: Kernel, g: np.ndarray) -> Float[Array, "36 C D"]:
    """Returns `G w G^T`."""
    return jnp.dot(g, kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])


def _from_windows(x: Images) -> Tiles:
    """Returns `B^T d B` of each overlapping window: down the columns, then along the rows."""

    def windows(array: Array, axis: int) -> list[Array]:
        reach = array.shape[axis] - _WINDOW + 1
        return [jax.lax.slice_in_dim(array, i, i + reach, TILE, axis) for i in range(_WINDOW)]

    _, height, width, channels = x.shape
    padded = materialised(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))
    # Each new axis stays near the values that it is made from, so that those are read once.
    down = _combine(_B, windows(padded.reshape(len(x), height + 2, -1), 1), axis=2)
    columns = windows(down.reshape(-1, _WINDOW, width + 2, channels), 2)
    across = _combine(_B, [column.swapaxes(0, 1) for column in columns], axis=1)
    return across.reshape(_WINDOW**2, -1, channels)


def _to_images(m: Tiles, shape: Sequence[int]) -> Images:
    """Returns `A^T m A` of each tile, put back in its place."""
    count, height, width, _ = shape
    channels = m.shape[-1]
    down = _combine(_A, list(m.reshape(_WINDOW, -1, width // TILE * channels)), axis=1)
    across = _combine(_A, list(down.reshape(_WINDOW, -1, channels)), axis=1)
    return across.reshape(count, height, width, channels)


def _from_tiles(x: Images) -> Tiles:
    """Returns `A y A^T` of each tile: the adjoint of `_to_images`."""
    *_, width, channels = x.shape
    tiles = x.reshape(-1, TILE, width // TILE, TILE, channels)
    by_place = materialised(tiles.transpose(1, 3, 0, 2, 4)).reshape(TILE**2, -1)
    return jnp.dot(_A_BOTH_SIDES, by_place).reshape(_WINDOW**2, -1, channels)


def _combine(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """Returns `sum_i matrix[i, j] parts[i]`, with j on a new `axis`.

    The result is materialised: fused into the next pass, it would be computed six times over.
    """
    shape = [-1 if a == axis else 1 for a in range(parts[0].ndim + 1)]
    terms = [
        row.astype(np.float32).reshape(shape) * jnp.expand_dims(part, axis)
        for row, part in zip(matrix, parts, strict=True)
    ]
    return materialised(sum(terms[1:], terms[0]))
