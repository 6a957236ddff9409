"""Random samples that compile quickly.

`jax.random.beta` rejects in nested loops, which take longer to compile than a small network does.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

# A proposal is accepted at least 95% of the time, so all fail for fewer than one sample in 10^10.
_PROPOSALS = 8


def uniform(key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Draws from (0, 1). A flat draw gives the same values, and compiles far faster on a CPU."""
    flat = jax.random.uniform(key, (math.prod(shape),), minval=1e-7)
    return jax.lax.optimization_barrier(flat).reshape(shape)


def below(count: int, uniforms: Float[Array, "..."]) -> Int[Array, "..."]:
    """Turns uniform samples into whole numbers from 0 to `count - 1`."""
    return jnp.minimum((uniforms * count).astype(jnp.int32), count - 1)


def dirichlet(key: PRNGKeyArray, concentration: Float[Array, "... N"]) -> Float[Array, "... N"]:
    return jax.nn.softmax(_log_gamma(key, concentration))


def symmetric_beta(key: PRNGKeyArray, concentration: Float[Array, "..."]) -> Float[Array, "..."]:
    return dirichlet(key, jnp.stack([concentration, concentration], axis=-1))[..., 0]


def _log_gamma(key: PRNGKeyArray, shape: Float[Array, "..."]) -> Float[Array, "..."]:
    """Draws the logarithms of gamma samples, since the samples themselves may underflow.

    It uses Marsaglia and Tsang (2000) for `shape + 1`, and multiplies by `U^(1 / shape)`.
    """
    draws = uniform(key, (shape.size, 3, _PROPOSALS))
    for_normal, for_test, for_power = jnp.unstack(draws, axis=1)
    normal = jnp.sqrt(2) * jax.lax.erf_inv(2 * for_normal - 1)

    d = shape.reshape(-1, 1) + 2 / 3
    v = jnp.maximum(1 + normal * jax.lax.rsqrt(9 * d), 1e-10) ** 3
    accepted = jnp.log(for_test) < normal**2 / 2 + d * (1 - v + jnp.log(v))
    first = jnp.take_along_axis(d * v, accepted.argmax(axis=-1, keepdims=True), axis=-1)
    return (jnp.log(first[:, 0]) + jnp.log(for_power[:, 0]) / shape.ravel()).reshape(shape.shape)
