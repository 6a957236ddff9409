"""Any linen module as a network. It sees the members' rows as one ordinary batch."""

import dataclasses
import functools
import inspect
from collections.abc import Collection
from typing import Any, ClassVar

import flax.linen as nn
import jax
from jaxtyping import Array, Float

from ensmix.core.component import Component
from ensmix.core.errors import InputError
from ensmix.core.types import Layers
from ensmix.networks.base import Network

_IN_TRAINING = {
    **dict.fromkeys(("train", "training", "is_training"), True),
    **dict.fromkeys(("deterministic", "use_running_average"), False),
}


class _Plain(Network, kw_only=True):
    module: ClassVar[type[nn.Module]]

    @nn.compact
    def __call__(self, x: Float[Array, "B K ..."], layers: Layers) -> Float[Array, "B K F"]:
        keys = {key: getattr(self, key) for key in _keys(self.module)}
        fields = [field.name for field in dataclasses.fields(self.module)]
        module = self.module(**keys, **_modes(fields, layers.train), name="module")
        signature = inspect.signature(module.__call__)
        rows, modes = jax.lax.collapse(x, 0, 2), _modes(signature.parameters, layers.train)
        try:
            signature.bind(rows, **modes)
        except TypeError as error:
            raise InputError(
                f"{self.module.__name__} cannot be called on inputs alone: {error}. Give that "
                "a default or, if it is `layers`, subclass ensmix.networks.Network."
            ) from error
        y = module(rows, **modes)
        if getattr(y, "shape", ())[:1] != rows.shape[:1]:
            raise InputError(
                f"{self.module.__name__} must return one array, with a row of features for each "
                "input. Wrap it in a module that does."
            )
        features = y.reshape(*x.shape[:2], -1)
        return features if "dropout" in fields else self.dropped(features, layers)


def as_network(given: Any) -> Any:
    """Wraps a plain linen module's class as a `Network`. Anything else is returned as it is."""
    is_linen = isinstance(given, type) and issubclass(given, nn.Module)
    return _wrap_module(given) if is_linen and not issubclass(given, Component) else given


@functools.cache
def _wrap_module(module: type[nn.Module]) -> type[Network]:
    """Makes a network class whose keys are the fields of `module` that a config can store."""
    keys = _keys(module)
    namespace = {key: dataclasses.field(default=field.default) for key, field in keys.items()}
    hints = {key: field.type for key, field in keys.items()}
    described = {"module": module, "__annotations__": hints, "__module__": module.__module__}
    return type(module.__name__, (_Plain,), namespace | described, kw_only=True)


def _keys(module: type[nn.Module]) -> dict[str, dataclasses.Field]:
    return {
        field.name: field
        for field in dataclasses.fields(module)
        if field.init and field.name not in ("name", "parent", "module", *_IN_TRAINING)
        if field.default_factory is dataclasses.MISSING and _is_storable(field.default)
    }


def _is_storable(default: Any) -> bool:
    if isinstance(default, tuple):
        return all(map(_is_storable, default))
    return default is dataclasses.MISSING or isinstance(default, int | float | str | None)


def _modes(names: Collection[str], train: bool) -> dict[str, bool]:
    return {name: value == train for name, value in _IN_TRAINING.items() if name in names}
