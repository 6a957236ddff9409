"""Turns Flax's own layers into a BatchEnsemble's, in a network that knows nothing of members."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.layers.batch_ensemble import factor
from ensmix.layers.members import scaled

# Their subclasses are not converted, since those may do anything.
_LINEAR = (nn.Dense, nn.DenseGeneral, nn.Conv, nn.ConvTranspose)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conversion:
    """An interceptor for `nn.intercept_methods`. A linear layer f becomes `f(x * s_k) * r_k`.

    It converts a layer whose input is `[rows, members, ...]` or `[rows * members, ...]`.
    """

    rows: int
    members: int
    random_sign_init: float
    rank: int
    sync_batch_norm: bool

    def __call__(
        self, call: Callable, args: tuple, kwargs: dict, context: nn.module.InterceptorContext
    ) -> Any:
        layer = context.module
        is_norm = type(layer) is nn.BatchNorm and layer.axis == -1 and self.sync_batch_norm
        is_known = context.method_name == "__call__" and (is_norm or type(layer) in _LINEAR)
        if not (is_known and args and self._has_members(args[0])):
            return call(*args, **kwargs)
        x, *others = args
        if is_norm:
            own = layer.clone(parent=layer.scope, axis=(1, -1))
            return own(self._by_member(x), *others, **kwargs).reshape(x.shape)
        return self._between_factors(layer, x, lambda x: call(x, *others, **kwargs))

    def _between_factors(self, layer: nn.Module, x: Array, shared: Callable) -> Array:
        """Flax lets a layer run once in a call, so the terms of a higher rank go as more rows."""

        def factors(name: str, features: int) -> list[Float[Array, "K F"]]:
            found = factor(layer, name, (self.members, features), self.random_sign_init, self.rank)
            return [found] if self.rank == 1 else [found[term] for term in range(self.rank)]

        by_term = jnp.stack([self._times(x, s) for s in factors("s", x.shape[-1])], axis=1)
        y = shared(jax.lax.collapse(by_term, 0, 2))
        y = y.reshape(-1, self.rank, *y.shape[1:])
        terms = [self._times(y[:, term], r) for term, r in enumerate(factors("r", y.shape[-1]))]
        return functools.reduce(jnp.add, terms)

    def _times(self, x: Array, values: Float[Array, "K F"]) -> Array:
        by_member = self._by_member(x).astype(jnp.result_type(x, float))
        return scaled(by_member, values).reshape(x.shape)

    def _by_member(self, x: Array) -> Float[Array, "B K ... F"]:
        return x if self._is_by_member(x) else x.reshape(self.rows, self.members, *x.shape[1:])

    def _is_by_member(self, x: Array) -> bool:
        return x.ndim > 2 and x.shape[:2] == (self.rows, self.members)

    def _has_members(self, x: Array) -> bool:
        return self._is_by_member(x) or (x.ndim > 1 and x.shape[0] == self.rows * self.members)
