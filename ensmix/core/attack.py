"""The attack that both adversarial training and the probe use."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

_REACH = 2.5  # All steps together can cross the ball and turn, as in Madry et al.


def attacked(
    loss: Callable[[Array], Float[Array, ""]],
    inputs: Array,
    epsilon: ArrayLike,
    steps: int,
    *,
    start: Array | None = None,
    bounds: tuple[float, float] = (-jnp.inf, jnp.inf),
) -> Array:
    """Raises `loss` by moving each value of `inputs` at most `epsilon`, and within `bounds`.

    One step is FGSM (Goodfellow et al. 2015), and more are PGD (Madry et al. 2018).
    """
    size = epsilon * min(1, _REACH / steps)
    low, high = (jnp.clip(end, *bounds) for end in (inputs - epsilon, inputs + epsilon))

    def step(_: int, x: Array) -> Array:
        return jnp.clip(x + size * jnp.sign(jax.grad(loss)(x)), low, high)

    first = inputs if start is None else jnp.clip(start, low, high)
    return jax.lax.fori_loop(0, steps, step, first, unroll=steps == 1)
