"""A tree of weights as a few arrays, which is how it travels from one step to the next.

Starting a program costs the host some microseconds for each array on each device. Most of a
network's arrays are tiny, so those are joined into one. Both ways work inside and outside
`jax.jit`, and copy only the small arrays.
"""

import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ensmix.core.types import PyTree

_MOST_VALUES = 2**12


def pack(tree: PyTree) -> list[Array]:
    leaves = jax.tree.leaves(tree)
    small = [leaf for leaf in leaves if _is_small(leaf)]
    large = [leaf for leaf in leaves if not _is_small(leaf)]
    return [*large, _joined(small)] if small else large


def unpack(arrays: Sequence[Array], like: PyTree) -> PyTree:
    """`like` has the shapes and types of the tree that was packed."""
    leaves, structure = jax.tree.flatten(like)
    are_small = [*map(_is_small, leaves)]
    if not any(are_small):
        return jax.tree.unflatten(structure, arrays)
    shapes = tuple(leaf.shape for leaf in itertools.compress(leaves, are_small))
    split = _split if isinstance(arrays[-1], np.ndarray) else _split_on_devices
    small, large = iter(split(arrays[-1], shapes)), iter(arrays)
    return jax.tree.unflatten(structure, [next(small if so else large) for so in are_small])


def _is_small(leaf: Array) -> bool:
    return leaf.size <= _MOST_VALUES and leaf.dtype == np.float32


@jax.jit
def _joined(arrays: list[Array]) -> Array:
    return jnp.concatenate([array.ravel() for array in arrays])


def _split(joined: Array, shapes: tuple[tuple[int, ...], ...]) -> list[Array]:
    ends = itertools.pairwise([0, *itertools.accumulate(map(math.prod, shapes))])
    return [joined[a:b].reshape(shape) for (a, b), shape in zip(ends, shapes, strict=True)]


_split_on_devices = jax.jit(_split, static_argnums=1)
