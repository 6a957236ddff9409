"""AugMix's nine operations on one uint8 image, as Pillow computes them.

Each colour operation is a table of 256 values a channel, and each geometric one an affine map.
So an operation that is chosen at run time costs one look-up and one warp, not nine branches.
"""

from typing import Literal, get_args

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt8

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

Image = UInt8[Array, "H W C"]
Scalar = Float[Array, ""]


def apply_operation(image: Image, operation: Int[Array, ""], level: Scalar, sign: Scalar) -> Image:
    """`level` runs from 0 to 10; `sign`, +1 or -1, is the direction of a geometric operation."""
    table = _colour_table(image, operation, level)
    recoloured = table[jnp.arange(image.shape[-1])[None, None], image.astype(jnp.int32)]
    return _warp(recoloured, _affine_map(image.shape, operation, level, sign))


def _is(operation: Int[Array, ""], name: Operation) -> Array:
    return operation == OPERATIONS.index(name)


def _colour_table(image: Image, operation: Int[Array, ""], level: Scalar) -> UInt8[Array, "C 256"]:
    channels = image.shape[-1]
    pixels = image.reshape(-1, channels).T.astype(jnp.int32)
    values = jnp.broadcast_to(jnp.arange(256), (channels, 256))
    darkest, lightest = pixels.min(axis=1, keepdims=True), pixels.max(axis=1, keepdims=True)

    span = lightest - darkest
    stretched = jnp.where(span > 0, (values - darkest) * 255 // jnp.maximum(span, 1), values)

    counts = jnp.zeros_like(values).at[jnp.arange(channels)[:, None], pixels].add(1)
    darker = jnp.cumsum(counts, axis=1) - counts
    step = jnp.take_along_axis(darker, lightest, axis=1) // 255
    equalized = jnp.where(step > 0, (darker + step // 2) // jnp.maximum(step, 1), values)

    dropped_bits = 4 + jnp.floor(0.4 * level).astype(jnp.int32)
    threshold = 256 - jnp.floor(25.6 * level).astype(jnp.int32)
    tables: dict[Operation, Array] = {
        "autocontrast": stretched,
        "equalize": equalized,
        "posterize": values >> dropped_bits << dropped_bits,
        "solarize": jnp.where(values < threshold, values, 255 - values),
    }
    table = jnp.select([_is(operation, name) for name in tables], list(tables.values()), values)
    return jnp.clip(table, 0, 255).astype(jnp.uint8)


def _affine_map(
    shape: tuple[int, ...], operation: Int[Array, ""], level: Scalar, sign: Scalar
) -> Float[Array, "2 3"]:
    """From an output position (x, y, 1) to the input position that it shows."""
    height, width, _ = shape

    def amount(name: Operation, size: Array) -> Array:
        return jnp.where(_is(operation, name), sign * size, 0.0)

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


def _warp(image: Image, affine: Float[Array, "2 3"]) -> Image:
    """Samples bilinearly between pixel centres. What falls outside the image is black."""
    height, width, _ = image.shape
    rows, columns = jnp.indices((height, width), jnp.float32) + 0.5
    x, y = (a * columns + b * rows + c for a, b, c in affine)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    left, top = jnp.floor(x - 0.5), jnp.floor(y - 0.5)

    def pixel(row: Array, column: Array) -> Array:
        row = jnp.clip(row, 0, height - 1).astype(jnp.int32)
        column = jnp.clip(column, 0, width - 1).astype(jnp.int32)
        return image[row, column].astype(jnp.float32)

    def between(start: Array, end: Array, share: Array) -> Array:
        return start + (end - start) * share[..., None]

    upper = between(pixel(top, left), pixel(top, left + 1), x - 0.5 - left)
    lower = between(pixel(top + 1, left), pixel(top + 1, left + 1), x - 0.5 - left)
    sampled = between(upper, lower, y - 0.5 - top)
    return jnp.where(inside[..., None], sampled, 0).astype(jnp.uint8)
