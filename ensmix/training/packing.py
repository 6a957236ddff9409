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


def pack(tree: PyTree) -> PyTree:
    """Packs each of the tree's top branches, such as "params" and "batch_stats", into a list.

    XLA merges kernels that read the same array. If the running statistics lay beside the weights,
    the forward pass would then come to wait for the all-reduces that update them.
    """
    return jax.tree.map(_pack_branch, tree, is_leaf=lambda node: node is not tree)


def unpack(packed: PyTree, like: PyTree) -> PyTree:
    """Undoes `pack`. `like` has the shapes and types of the tree that was packed."""
    return jax.tree.map(_unpack_branch, like, packed, is_leaf=lambda node: node is not like)


def barrier_small_gradients(grads: PyTree) -> PyTree:
    """Adds a barrier, so that no small array is updated before all small gradients are known.

    XLA would otherwise merge those updates into the backward pass, which reads the same array. On
    several devices that pass would then wait for their all-reduces.
    """
    leaves, structure = jax.tree.flatten(grads)
    small = iter(jax.lax.optimization_barrier([*filter(_is_small, leaves)]))
    return jax.tree.unflatten(structure, [next(small) if _is_small(x) else x for x in leaves])


def _pack_branch(tree: PyTree) -> list[Array]:
    leaves = jax.tree.leaves(tree)
    small = [leaf for leaf in leaves if _is_small(leaf)]
    large = [leaf for leaf in leaves if not _is_small(leaf)]
    return [*large, _join(small)] if small else large


def _unpack_branch(like: PyTree, arrays: Sequence[Array]) -> PyTree:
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
def _join(arrays: list[Array]) -> Array:
    return jnp.concatenate([array.ravel() for array in arrays])


def _split(joined: Array, shapes: tuple[tuple[int, ...], ...]) -> list[Array]:
    ends = itertools.pairwise([0, *itertools.accumulate(map(math.prod, shapes))])
    return [joined[a:b].reshape(shape) for (a, b), shape in zip(ends, shapes, strict=True)]


_split_on_devices = jax.jit(_split, static_argnums=1)
