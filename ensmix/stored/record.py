"""The content of `config.json`: the config, and the circumstances in which it ran."""

import dataclasses
import importlib.metadata
import platform
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import pydantic

from ensmix.core.dataset import DatasetInfo

_PACKAGES = ("ensmix", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
_MODEL_SECTIONS = ("encoder", "network", "ensemble", "predictor")
_INPUT_KEYS = ("input_shape", "input_dtype", "preprocess", "cropped")
_REQUIRED_KEYS = ("seed", "data.name", "ensemble.size", *(f"{s}.name" for s in _MODEL_SECTIONS))


@dataclasses.dataclass(frozen=True)
class Code:
    """Which code made a run. A class without a fingerprint never counts as edited."""

    sources: dict[str, str]
    """The fingerprint of each `module:Class` in the config."""
    commit: str | None
    """The commit of the repository that the command was given in."""
    ensmix_commit: str | None
    """The commit of ensmix, if it ran from a checkout."""


class ChangedDefault(NamedTuple):
    """A key whose default has changed since a run began. The run keeps the old value."""

    old: Any
    new: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunRecord:
    config: dict[str, Any]
    """The complete config, from which `Experiment.stored` makes the experiment."""
    dataset: DatasetInfo
    num_outputs: int
    total_steps: int
    code: Code
    devices: dict[str, Any]
    changed_defaults: dict[str, ChangedDefault]
    migration_notes: tuple[str, ...]
    """Facts about a migrated run that only the migration reads."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Raises a `KeyError` or pydantic's `ValidationError` if the content is not whole."""
        beside = {field.name for field in dataclasses.fields(cls)} | {"format", "versions"}
        config = {key: value for key, value in stored.items() if key not in beside}
        for key in sorted({*_REQUIRED_KEYS} - flatten(config).keys()):
            raise KeyError(key)
        return pydantic.TypeAdapter(cls).validate_python({**stored, "config": config})

    def to_json(self) -> dict[str, Any]:
        """Returns the config's keys, with the other fields and today's versions beside them."""
        fields = dataclasses.asdict(self)
        versions = {"python": platform.python_version()} | {p: _version(p) for p in _PACKAGES}
        return fields.pop("config") | fields | {"versions": versions}

    @property
    def modules(self) -> set[str]:
        return modules_in(self.config)

    @property
    def model_keys(self) -> dict[str, Any]:
        """The values that decide a prediction, by dotted key."""
        data = dataclasses.asdict(self.dataset)
        keys = flatten({name: self.config[name] for name in _MODEL_SECTIONS})
        keys |= flatten({"dataset": {key: data[key] for key in _INPUT_KEYS}})
        keys["the number of classes"] = len(self.dataset.class_names)
        return {key: value for key, value in keys.items() if key != "encoder.weights"}  # A path.


def modules_in(config: Any) -> set[str]:
    """Returns the modules that a config may name, as `module:Class`, under any key."""
    return {text.partition(":")[0] for text in _texts_in(config) if ":" in text}


def flatten(sections: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns each value by its dotted key, with tuples as the lists that JSON makes of them."""
    flat: dict[str, Any] = {}
    for key, value in sections.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = _as_lists(value)
    return flat


def _as_lists(value: Any) -> Any:
    return [*map(_as_lists, value)] if isinstance(value, list | tuple) else value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(item)


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"
