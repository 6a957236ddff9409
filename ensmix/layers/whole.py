"""Marks a function that ONNX writes as a whole, since runtimes have a faster kernel for that."""

from collections.abc import Callable

import jax
from jaxtyping import Array


def keep_whole(function: Callable[..., Array]) -> Callable[..., Array]:
    """Makes `function` one equation of a jaxpr, under a name that no user's function can have."""
    function.__name__ = f"ensmix.{function.__name__}"
    return jax.jit(function)
