"""AugMix's nine operations on one uint8 image, as Pillow computes them.

Each colour operation is a table of 256 values a channel, and each geometric one an affine map.
So under `jax.vmap`, where every branch runs, an operation costs one look-up and one warp, not nine.
"""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt8

from ensmix.augment.indexing import BY_GATHERS, Indexing, Planes

Operation = Literal[
    "autocontrast",
    "equalize",
    "posterize",
    "solarize",
    "rotate",
    "shear_x",
    "shear_y",
    "translate_x",
    "translate_y",
]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
IDENTITY = len(OPERATIONS)
"""The number of the operation that does nothing; the others are numbered as in `OPERATIONS`."""

Scalar = Float[Array, ""]


def apply_operation(
    image: Planes,
    operation: Int[Array, ""],
    level: Scalar,
    sign: Scalar,
    indexing: Indexing = BY_GATHERS,
    fill: int = 0,
) -> Planes:
    """Applies one operation at a `level` from 0 to 10. A geometric one has a `sign` of +1 or -1."""
    geometric = operation >= OPERATIONS.index("rotate")
    return jax.lax.switch(
        jnp.where(operation == IDENTITY, 2, geometric.astype(jnp.int32)),
        [
            lambda: indexing.look_up(_colour_table(image, operation, level, indexing), image),
            lambda: _warp(image, _affine_map(image.shape, operation, level, sign), indexing, fill),
            lambda: image,
        ],
    )


def _colour_table(
    image: Planes, operation: Int[Array, ""], level: Scalar, indexing: Indexing
) -> UInt8[Array, "C 256"]:
    channels = len(image)
    values = jnp.broadcast_to(jnp.arange(256), (channels, 256))

    def autocontrast() -> Array:
        darkest = image.min(axis=(1, 2)).astype(jnp.int32)[:, None]
        span = image.max(axis=(1, 2)).astype(jnp.int32)[:, None] - darkest
        return jnp.where(span > 0, jax.lax.div((values - darkest) * 255, span), values)

    def equalize() -> Array:
        counts = indexing.histogram(image)
        darker = jax.lax.associative_scan(jnp.add, counts, axis=1) - counts
        step = jnp.where(counts > 0, darker, 0).max(axis=1, keepdims=True) // 255
        return jnp.where(step > 0, jax.lax.div(darker + step // 2, step), values)

    def posterize() -> Array:
        dropped_bits = 4 + jnp.floor(0.4 * level).astype(jnp.int32)
        return values >> dropped_bits << dropped_bits

    def solarize() -> Array:
        threshold = 256 - jnp.floor(25.6 * level).astype(jnp.int32)
        return jnp.where(values < threshold, values, 255 - values)

    table = jax.lax.switch(operation, [autocontrast, equalize, posterize, solarize])
    return jnp.clip(table, 0, 255).astype(jnp.uint8)


def _affine_map(
    shape: tuple[int, ...], operation: Int[Array, ""], level: Scalar, sign: Scalar
) -> Float[Array, "2 3"]:
    """Returns the map from an output position (x, y, 1) to the input position that it shows."""
    _, height, width = shape

    def amount(name: Operation, size: Array) -> Array:
        return jnp.where(operation == OPERATIONS.index(name), sign * size, 0.0)

    angle = jnp.deg2rad(amount("rotate", jnp.floor(3 * level)))
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    shear_x, shear_y = amount("shear_x", 0.03 * level), amount("shear_y", 0.03 * level)
    shift_x = amount("translate_x", jnp.floor(width * level / 30))
    shift_y = amount("translate_y", jnp.floor(height * level / 30))
    # Rotation is about the centre, and shear about the top left corner.
    return jnp.array(
        [
            [cos, shear_x - sin, shift_x + (width * (1 - cos) + height * sin) / 2],
            [shear_y + sin, cos, shift_y + (height * (1 - cos) - width * sin) / 2],
        ]
    )


def _warp(image: Planes, affine: Float[Array, "2 3"], indexing: Indexing, fill: int) -> Planes:
    """Samples bilinearly between pixel centres. What falls outside the image is `fill`."""
    _, height, width = image.shape
    rows, columns = jnp.arange(height)[:, None], jnp.arange(width)[None, :]
    centre_x, centre_y = columns.astype(jnp.float32) + 0.5, rows.astype(jnp.float32) + 0.5
    # Computed once. Two copies could round a position to either side of a pixel's centre, and the
    # weights of one pair of neighbours would then go to another pair.
    x, y = jax.lax.optimization_barrier([a * centre_x + b * centre_y + c for a, b, c in affine])
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    left, top = jnp.floor(x - 0.5), jnp.floor(y - 0.5)

    def pixels(row: Array, column: Array) -> Float[Array, "C H W"]:
        row, column = jnp.clip(row, 0, height - 1), jnp.clip(column, 0, width - 1)
        found = indexing.pixels(image, row.astype(jnp.int32), column.astype(jnp.int32))
        return found.astype(jnp.float32)

    def between(start: Array, end: Array, share: Array) -> Array:
        return start + (end - start) * share[None]

    upper = between(pixels(top, left), pixels(top, left + 1), x - 0.5 - left)
    lower = between(pixels(top + 1, left), pixels(top + 1, left + 1), x - 0.5 - left)
    return jnp.where(inside[None], between(upper, lower, y - 0.5 - top), fill).astype(jnp.uint8)
