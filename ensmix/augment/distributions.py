"""Dirichlet and Beta samples without a loop.

`jax.random.beta` rejects in nested loops, which take longer to compile than a small network does.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

# Each is accepted 95% of the time or more, so all fail for fewer than one sample in 10^10.
_PROPOSALS = 8


def dirichlet(key: PRNGKeyArray, concentration: Float[Array, "... N"]) -> Float[Array, "... N"]:
    return jax.nn.softmax(_log_gamma(key, concentration))


def symmetric_beta(key: PRNGKeyArray, concentration: Float[Array, "..."]) -> Float[Array, "..."]:
    return dirichlet(key, jnp.stack([concentration, concentration], axis=-1))[..., 0]


def _log_gamma(key: PRNGKeyArray, shape: Float[Array, "..."]) -> Float[Array, "..."]:
    """Marsaglia and Tsang (2000) for `shape + 1`, times `U^(1 / shape)`, which may underflow."""
    uniform = jax.random.uniform(key, (*shape.shape, _PROPOSALS, 3), minval=1e-7)
    for_normal, for_test, for_power = jnp.unstack(uniform, axis=-1)
    normal = jnp.sqrt(2) * jax.lax.erf_inv(2 * for_normal - 1)

    d = shape[..., None] + 2 / 3
    v = jnp.maximum(1 + normal * jax.lax.rsqrt(9 * d), 1e-10) ** 3
    accepted = jnp.log(for_test) < normal**2 / 2 + d * (1 - v + jnp.log(v))
    first = jnp.take_along_axis(d * v, accepted.argmax(axis=-1, keepdims=True), axis=-1)
    return jnp.log(first[..., 0]) + jnp.log(for_power[..., 0]) / shape
