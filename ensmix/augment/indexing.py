"""Two ways to pick values out of one image, which give exactly the same results.

A TPU gathers and scatters one value at a time, but multiplies matrices very quickly. So there,
each pick is a product with one-hot rows. Bytes are exact in bfloat16, so nothing is rounded.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt8

from ensmix.core.context import Context

Planes = UInt8[Array, "C H W"]
Picture = Float[Array, "H W C"]


@dataclasses.dataclass(frozen=True)
class Indexing:
    """Picks values out of an image by gathers and scatters."""

    def crop(self, image: Picture, corner: Int[Array, "2"], size: tuple[int, ...]) -> Picture:
        return jax.lax.dynamic_slice(image, (corner[0], corner[1], 0), size)

    def histogram(self, image: Planes) -> Int[Array, "C 256"]:
        bins = jnp.zeros(len(image) * 256, jnp.int32).at[_table_index(image)]
        counts = bins.add(1, mode="promise_in_bounds", wrap_negative_indices=False)
        return counts.reshape(len(image), 256)

    def look_up(self, table: UInt8[Array, "C 256"], image: Planes) -> Planes:
        return _take(table.ravel(), _table_index(image))

    def pixels(self, image: Planes, row: Int[Array, "H W"], column: Int[Array, "H W"]) -> Planes:
        channels, height, width = image.shape
        starts = height * width * jnp.arange(channels)[:, None, None]
        return _take(image.ravel(), (row * width + column)[None] + starts)


@dataclasses.dataclass(frozen=True)
class _ByProducts(Indexing):
    def crop(self, image: Picture, corner: Int[Array, "2"], size: tuple[int, ...]) -> Picture:
        rows, columns = (
            jax.nn.one_hot(corner[axis] + jnp.arange(size[axis]), image.shape[axis])
            for axis in (0, 1)
        )
        return jnp.einsum("hy,yxc,wx->hwc", rows, image, columns, precision="highest")

    def histogram(self, image: Planes) -> Int[Array, "C 256"]:
        counts = _product("chwi,chwj->cij", *_nibbles(image))
        return counts.reshape(len(image), 256).astype(jnp.int32)

    def look_up(self, table: UInt8[Array, "C 256"], image: Planes) -> Planes:
        high, low = _nibbles(image)
        return _pick(_product("chwi,cij->chwj", high, table.reshape(-1, 16, 16)), low)

    def pixels(self, image: Planes, row: Int[Array, "H W"], column: Int[Array, "H W"]) -> Planes:
        _, height, width = image.shape
        whole_rows = _product("hwy,cyx->chwx", jax.nn.one_hot(row, height, dtype=bool), image)
        return _pick(whole_rows, jax.nn.one_hot(column, width, dtype=bool)[None])


BY_GATHERS, BY_PRODUCTS = Indexing(), _ByProducts()


def indexing_in(context: Context) -> Indexing:
    return BY_PRODUCTS if context.avoid_gathers else BY_GATHERS


def _table_index(image: Planes) -> Int[Array, "C H W"]:
    """Returns each pixel's place in its channel's table, with the tables laid end to end."""
    return image.astype(jnp.int32) + 256 * jnp.arange(len(image))[:, None, None]


def _take(values: Array, index: Array) -> Array:
    """Gathers in isolation, since a fused gather stops the nearby arithmetic from vectorising."""
    values, index = jax.lax.optimization_barrier((values, index))
    taken = values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.lax.optimization_barrier(taken)


def _nibbles(image: Planes) -> tuple[Array, Array]:
    """Returns each pixel's upper and lower four bits, one-hot: 32 values in place of 256."""
    return jax.nn.one_hot(image >> 4, 16, dtype=bool), jax.nn.one_hot(image & 15, 16, dtype=bool)


def _product(subscripts: str, *operands: Array) -> Array:
    narrow = (operand.astype(jnp.bfloat16) for operand in operands)
    return jnp.einsum(subscripts, *narrow, preferred_element_type=jnp.float32)


def _pick(values: Array, chosen: Array) -> Planes:
    return jnp.where(chosen, values, 0).sum(axis=-1).astype(jnp.uint8)
