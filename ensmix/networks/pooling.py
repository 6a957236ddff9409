"""Max-pools."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def max_pool(x: Float[Array, "B K H W C"]) -> Float[Array, "B K H2 W2 C"]:
    """Halves each side, dropping an odd last row or column. A side of one pixel stays.

    Its gradient is one select. XLA's own gradient scatters, which is slow on a CPU.
    """
    height, width = x.shape[2:4]
    if min(height, width) < 2:
        return x
    return _pool(x[:, :, : height - height % 2, : width - width % 2])


def overlapping_max_pool(x: Float[Array, "B K H W C"]) -> Float[Array, "B K H2 W2 C"]:
    """Pools as ResNet does: 3x3 windows, two pixels apart, the first centred on the corner."""
    pooled = nn.max_pool(jax.lax.collapse(x, 0, 2), (3, 3), (2, 2), ((1, 1), (1, 1)))
    return pooled.reshape(*x.shape[:2], *pooled.shape[1:])


def _corners(x: Array) -> list[Array]:
    starts = ((0, 0, row, column, 0) for row in (0, 1) for column in (0, 1))
    return [jax.lax.slice(x, start, x.shape, (1, 1, 2, 2, 1)) for start in starts]


@jax.custom_jvp
def _pool(x: Array) -> Array:
    a, b, c, d = _corners(x)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


@_pool.defjvp
def _pool_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    y = _pool(x)
    a, b, c, _ = _corners(x)
    winner = jnp.where(a == y, 0, jnp.where(b == y, 1, jnp.where(c == y, 2, 3)))
    rows, members, height, width, channels = y.shape
    corner = jnp.arange(4).reshape(1, 1, 1, 2, 1, 2, 1)
    chosen = jax.lax.optimization_barrier(winner)[:, :, :, None, :, None] == corner
    windows = dx.reshape(rows, members, height, 2, width, 2, channels)
    return y, jnp.where(chosen, windows, 0).sum(axis=(3, 5))
