"""The context that a component is given when it is made."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from ensmix.core.types import Convolve


@dataclasses.dataclass(frozen=True, kw_only=True)
class Context:
    """The settings that a component may take from the machine and the rest of the experiment."""

    convolve: Convolve | None = None
    """A form of the convolution that is faster on this machine, if there is one."""
    map_rows: Callable[[Callable], Callable] = jax.vmap
    avoid_gathers: bool = False

    open_run: Callable[[str], Any] | None = None
    """Opens a finished run, as `ensmix.load_run` does."""

    folds: int = 0
    network: nn.Module | None = None
    num_outputs: int = 0
    dtype: DTypeLike = jnp.float32
    num_examples: int = 1
    total_passes: int = 1
    trained_crop: tuple[int, str, bool] = (0, "black", False)
    """The padding, fill and flip of `augment.crop_flip`."""
