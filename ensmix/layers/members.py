"""Lining per-member parameters up with activations `[B, K, ..., features]`."""

from jaxtyping import Array, Float


def spread(values: Float[Array, "*members F"], over: Array) -> Array:
    """`values`, shared `[F]` or per member `[K, F]`, shaped and typed to combine with `over`."""
    return values.reshape(1, -1, *[1] * (over.ndim - 3), values.shape[-1]).astype(over.dtype)
