"""Lines per-member parameters up with activations `[B, K, ..., features]`."""

import numpy as np
from jaxtyping import Array, Float


def spread(values: Float[Array, "*members F"], over: Array) -> Array:
    """Reshapes and casts `values`, shared `[F]` or per member `[K, F]`, to combine with `over`."""
    return values.reshape(1, -1, *[1] * (over.ndim - 3), values.shape[-1]).astype(over.dtype)


def scaled(x: Float[Array, "B K ... F"], factors: Float[Array, "*members F"]) -> Array:
    """Returns `x * factors`, in the type of `x`.

    The product is taken in the wider type, so that the factors' gradient is summed in that too.
    """
    wide = x.astype(np.promote_types(x.dtype, factors.dtype))
    return (wide * spread(factors, wide)).astype(x.dtype)
