"""A component as a config names it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Generic, Self, TypeVar, cast

from ensmix.config import registry
from ensmix.config.values import as_section, checked_section, checked_value, config_fields
from ensmix.core.component import Component
from ensmix.core.context import Context

T = TypeVar("T", bound=Component)
_SET_BY_THE_HOLDER = {"mixer": ("alpha",)}


@dataclasses.dataclass(frozen=True)
class Spec(Generic[T]):
    """A component's name and keys. Its class is imported only when it is needed."""

    family: str
    name: str
    keys: Mapping[str, Any]
    path: str
    """Of its section, such as "predictor.inner"."""
    is_checked: bool = False

    @classmethod
    def of_section(cls, family: str, section: Any, path: str = "", usual: str = "") -> Self:
        """Reads a section that has a key `name`, without checking its other keys."""
        keys, path = dict(as_section(section, path or family)), path or family
        name = keys.pop("name", usual or registry.DEFAULTS[family])
        return cls(family, checked_value(name, str, f"{path}.name"), keys, path)

    @property
    def cls(self) -> type[T]:
        return cast(type[T], registry.resolve(self.family, self.name))

    @property
    def key(self) -> str:
        """Of its section, within the one around it."""
        return self.path.rpartition(".")[2]

    @property
    def fields(self) -> list[str]:
        """Its own keys, apart from its name."""
        held = _SET_BY_THE_HOLDER.get(self.family, ())
        return [key for key in config_fields(self.cls) if key not in held]

    @property
    def inner(self) -> Self | None:
        """The component that this one holds. A name alone will do for its section."""
        for holder, (key, family, usual) in registry.HOLDERS.items():
            if issubclass(self.cls, holder):
                given = self.keys.get(key, {})
                section = {"name": given} if isinstance(given, str) else given
                inner = self.of_section(family, section, f"{self.path}.{key}", usual)
                return dataclasses.replace(inner, is_checked=self.is_checked)
        return None

    def parts(self) -> Iterator[Self]:
        """This component, and any inside it."""
        yield self
        if inner := self.inner:
            yield from inner.parts()

    def checked(self) -> Self:
        """Imports the class, checks each key against its fields, and adds the defaults."""
        if self.is_checked:
            return self
        nested = {inner.key: inner.checked().to_dict()} if (inner := self.inner) else {}
        own = {key: value for key, value in self.keys.items() if key not in nested}
        keys = checked_section(self.cls, own, f"{self.path}.", self.fields) | nested
        return dataclasses.replace(self, keys=keys, is_checked=True)

    def make(self, context: Context | None = None) -> T:
        spec = self.checked()
        nested = {inner.key: inner.make(context)} if (inner := spec.inner) else {}
        return spec.cls.in_context(context or Context(), **{**spec.keys, **nested})

    def dotted_keys(self) -> list[str]:
        """Every key that it can be given, apart from its own name."""
        own = [f"{self.path}.{key}" for key in self.fields]
        return [*own, f"{inner.path}.name", *inner.dotted_keys()] if (inner := self.inner) else own

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.keys}
