"""The families of components, and a component as a config names it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Generic, Self, TypeVar, cast

from ensmix.augment import Augmentation, Gate, Mixer
from ensmix.averaging import Averaging
from ensmix.config.values import as_section, config_fields, validate_section, validate_value
from ensmix.core.component import Component
from ensmix.core.context import Context
from ensmix.data import Source
from ensmix.data.samplers import Sampler
from ensmix.encoders import Encoder
from ensmix.ensembles import Ensemble
from ensmix.evaluators.base import Evaluator
from ensmix.io import lookup
from ensmix.losses import Loss
from ensmix.networks import Network
from ensmix.networks.plain import as_network
from ensmix.objectives import Objective
from ensmix.optim import Optimizer, Schedule
from ensmix.predictors import Predictor, Wrapper

FAMILIES: dict[str, type] = {
    "data": Source,
    "encoder": Encoder,
    "network": Network,
    "ensemble": Ensemble,
    "sampler": Sampler,
    "augment": Augmentation,
    "mixer": Mixer,
    "loss": Loss,
    "objective": Objective,
    "optimizer": Optimizer,
    "schedule": Schedule,
    "averaging": Averaging,
    "predictor": Predictor,
    "evaluator": Evaluator,
}
DEFAULTS = {
    "data": "digits",
    "encoder": "none",
    "network": "convnet",
    "ensemble": "batch_ensemble",
    "loss": "cross_entropy",
    "objective": "supervised",
    "optimizer": "sgd",
    "schedule": "linear_decay",
    "averaging": "none",
    "predictor": "members",
}
"""The families that a section of the config chooses from by `name`, and their usual choice."""
HOLDERS = {Wrapper: ("inner", "predictor", "members"), Gate: ("mixer", "mixer", "mixup")}
"""The components that hold another: under which key, from which family, and the usual choice."""
T = TypeVar("T", bound=Component)
_SET_BY_THE_HOLDER = {"mixer": ("alpha",)}


def resolve(family: str, name: str) -> type:
    if family == "network":
        return lookup.resolve(Network, family, name, as_network)
    return lookup.resolve(FAMILIES[family], family, name)


def built_in(family: str) -> dict[str, type]:
    return lookup.built_in(FAMILIES[family])


@dataclasses.dataclass(frozen=True)
class Spec(Generic[T]):
    """A component's name and keys. Its class is imported only when it is needed."""

    family: str
    name: str
    keys: Mapping[str, Any]
    path: str
    """The dotted path of its section, such as "predictor.inner"."""
    is_checked: bool = False

    @classmethod
    def of_section(cls, family: str, section: Any, path: str = "", usual: str = "") -> Self:
        """Reads a section that has a key `name`, without checking its other keys."""
        keys, path = dict(as_section(section, path or family)), path or family
        name = keys.pop("name", usual or DEFAULTS[family])
        return cls(family, validate_value(name, str, f"{path}.name"), keys, path)

    @property
    def cls(self) -> type[T]:
        return cast(type[T], resolve(self.family, self.name))

    @property
    def key(self) -> str:
        """The key of its section, within the enclosing section."""
        return self.path.rpartition(".")[2]

    @property
    def fields(self) -> list[str]:
        """Its own keys, apart from its name."""
        held = _SET_BY_THE_HOLDER.get(self.family, ())
        return [key for key in config_fields(self.cls) if key not in held]

    @property
    def inner(self) -> Self | None:
        """The component that this one holds. A name alone will do for its section."""
        for holder, (key, family, usual) in HOLDERS.items():
            if issubclass(self.cls, holder):
                given = self.keys.get(key, {})
                section = {"name": given} if isinstance(given, str) else given
                inner = self.of_section(family, section, f"{self.path}.{key}", usual)
                return dataclasses.replace(inner, is_checked=self.is_checked)
        return None

    def parts(self) -> Iterator[Self]:
        """Yields this component, and any inside it."""
        yield self
        if inner := self.inner:
            yield from inner.parts()

    def checked(self) -> Self:
        """Imports the class, checks each key against its fields, and adds the defaults."""
        if self.is_checked:
            return self
        nested = {inner.key: inner.checked().to_dict()} if (inner := self.inner) else {}
        own = {key: value for key, value in self.keys.items() if key not in nested}
        keys = validate_section(self.cls, own, f"{self.path}.", self.fields) | nested
        return dataclasses.replace(self, keys=keys, is_checked=True)

    def make(self, context: Context | None = None) -> T:
        spec = self.checked()
        nested = {inner.key: inner.make(context)} if (inner := spec.inner) else {}
        return spec.cls.in_context(context or Context(), **{**spec.keys, **nested})

    def dotted_keys(self) -> list[str]:
        """Lists every key that it can be given, apart from its own name."""
        own = [f"{self.path}.{key}" for key in self.fields]
        return [*own, f"{inner.path}.name", *inner.dotted_keys()] if (inner := self.inner) else own

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.keys}
