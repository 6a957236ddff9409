"""Checks a section of a config against the fields of a dataclass."""

import ast
import dataclasses
import functools
import os
import types
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import flax.linen as nn
import pydantic
from ml_collections import ConfigDict

from ensmix.core.component import NOT_A_KEY, Usual
from ensmix.core.errors import InputError, nearest

_FLAX_FIELDS = ("name", "parent")
_RULES = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def config_fields(cls: type) -> dict[str, dataclasses.Field]:
    """Returns the fields of `cls` that are config keys: none that any base class derives."""
    skipped = set(_FLAX_FIELDS if issubclass(cls, nn.Module) else ())
    for base in filter(dataclasses.is_dataclass, cls.__mro__):
        fields = dataclasses.fields(base)
        skipped |= {f.name for f in fields if NOT_A_KEY in getattr(f.type, "__metadata__", ())}
    return {f.name: f for f in dataclasses.fields(cls) if f.init and f.name not in skipped}


def to_dicts(value: Any) -> Any:
    """Turns a `ConfigDict`, and those inside it, into dictionaries."""
    if isinstance(value, ConfigDict | Mapping):
        return {key: to_dicts(item) for key, item in value.items()}
    return value


def as_section(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key} cannot be {value!r}. It is a section: give it a dict.")
    return value


def validate_section(
    cls: type, given: Mapping[str, Any], prefix: str, only: Collection[str] | None = None
) -> dict[str, Any]:
    """Returns a value for each config key of `cls`: the given one, checked, or else the default."""
    fields = {k: f for k, f in config_fields(cls).items() if only is None or k in only}
    for key in given.keys() - fields.keys():
        remedy = f"Did you mean {prefix}{nearest(key, fields)}?" if fields else "Remove it."
        raise InputError(f"Unknown config key {prefix}{key}. {remedy}")

    section = {}
    for key, field in fields.items():
        if key in given:
            section[key] = validate_value(given[key], _hint(cls, field), prefix + key)
        elif field.default is not dataclasses.MISSING:
            section[key] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            section[key] = field.default_factory()
        else:
            raise InputError(f"{prefix}{key} has no default. Give it a value.")
    return section


def validate_value(value: Any, hint: Any, key: str) -> Any:
    """Returns `value` as the type `hint`. Text is read the way it is typed on a command line."""
    if isinstance(value, Usual):
        return value
    given = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return _adapter(hint).validate_python(
            _parse(given, hint) if isinstance(value, str) else given
        )
    except pydantic.ValidationError as error:
        raise InputError(f"{key} cannot be {value!r}. {error.errors()[0]['msg']}.") from None


def _parse(text: str, hint: Any) -> Any:
    """Reads text once, by the type of its field."""
    kinds = [*_alternatives(hint)]
    if text.lower() == "none" and (type(None) in kinds or Any in kinds):
        return None
    if str in kinds or Any in kinds or text in kinds:
        return text
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):  # A bare word, such as true or crop_flip.
        value = text
    for kind in kinds:
        if (typing.get_origin(kind) or kind) in (tuple, list, Sequence):
            if not isinstance(value, tuple | list):
                return [item.strip() for item in text.strip("()[]").split(",") if item.strip()]
            return [*map(str, value)] if str in typing.get_args(kind) else value
    return value


def _alternatives(hint: Any) -> Iterator[Any]:
    """Yields each type of a union, and each value of a `Literal`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        for argument in arguments[:1] if origin is typing.Annotated else arguments:
            yield from _alternatives(argument)
    else:
        yield from arguments if origin is typing.Literal else [hint]


def _hint(cls: type, field: dataclasses.Field) -> Any:
    if isinstance(field.type, str):
        return typing.get_type_hints(cls, include_extras=True)[field.name]
    return field.type


@functools.cache
def _adapter(hint: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(hint, config=_RULES)
