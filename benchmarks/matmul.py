"""Measure the device's peak rate on large matrix products, and print one JSON line."""

import functools
import json

import jax
import jax.numpy as jnp

from benchmarks.measuring import seconds


def peak_flops(dtype: str) -> float:
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (side, side), dtype)
    multiply = functools.partial(jax.jit(jnp.dot), matrix, matrix)
    return 2 * side**3 / min(seconds(lambda: multiply().block_until_ready()) for _ in range(10))


if __name__ == "__main__":
    peaks = {dtype: peak_flops(dtype) for dtype in ("float32", "bfloat16")}
    print(json.dumps(peaks | {"kind": jax.devices()[0].device_kind, "jax": jax.__version__}))
