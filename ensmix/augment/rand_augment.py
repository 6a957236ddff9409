"""RandAugment's operations at magnitude 10 (Cubuk et al. 2019, arXiv:1909.13719), for AugMix."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ensmix.augment import image_ops
from ensmix.augment.indexing import Indexing, Planes

SATURATE = image_ops.IDENTITY + 1
COUNT = SATURATE + 1
"""The number of operations: AugMix's nine, doing nothing, and raising the saturation."""

_GREY = 128
_SATURATION = 1.9
_LUMA = (0.299, 0.587, 0.114)


def apply_operation(
    image: Planes, operation: Int[Array, ""], sign: Float[Array, ""], indexing: Indexing
) -> Planes:
    """RandAugment's posterize keeps 4 bits and its solarize is a no-op, like AugMix's level 0."""
    level = jnp.where(operation >= image_ops.OPERATIONS.index("rotate"), 10.0, 0.0)
    return jax.lax.cond(
        operation == SATURATE,
        lambda: _saturate(image),
        lambda: image_ops.apply_operation(image, operation, level, sign, indexing, _GREY),
    )


def _saturate(image: Planes) -> Planes:
    if len(image) != len(_LUMA):
        return image
    colours = image.astype(jnp.float32)
    grey = jnp.round((jnp.array(_LUMA)[:, None, None] * colours).sum(axis=0, keepdims=True))
    return jnp.clip(grey + _SATURATION * (colours - grey), 0, 255).astype(jnp.uint8)
