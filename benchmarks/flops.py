"""Count the arithmetic in a Wide ResNet. As a program, print the device's peak rate as JSON."""

import functools
import json

import jax
import jax.numpy as jnp

from benchmarks.measuring import seconds


def forward_flops(depth: int, width: int) -> int:
    """Counts direct convolutions, for one 32 x 32 image through one member."""
    products, channels, side = 32**2 * 9 * 3 * 16, 16, 32
    for group in range(3):
        features, side = 16 * 2**group * width, side // (2 if group else 1)
        convolutions = (depth - 4) // 3
        shortcut = channels * features if group or channels != features else 0
        taps = 9 * channels * features + (convolutions - 1) * 9 * features**2 + shortcut
        products, channels = products + side**2 * taps, features
    return 2 * products


def peak_flops(dtype: str) -> float:
    """Times a large matrix product, which no network can outrun."""
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (side, side), dtype)
    multiply = functools.partial(jax.jit(jnp.dot), matrix, matrix)
    return 2 * side**3 / min(seconds(lambda: multiply().block_until_ready()) for _ in range(10))


if __name__ == "__main__":
    peaks = {dtype: peak_flops(dtype) for dtype in ("float32", "bfloat16")}
    print(json.dumps(peaks | {"kind": jax.devices()[0].device_kind, "jax": jax.__version__}))
