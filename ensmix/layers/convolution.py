"""A convolution whose kernel all members share."""

import jax
from jaxtyping import Array, Float


def convolve(
    x: Float[Array, "B K H W C"], kernel: Float[Array, "h w C D"], stride: int, padding: str
) -> Float[Array, "B K H2 W2 D"]:
    y = jax.lax.conv_general_dilated(
        x.reshape(-1, *x.shape[2:]),
        kernel.astype(x.dtype),
        (stride, stride),
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    return y.reshape(*x.shape[:2], *y.shape[1:])
