"""The content of `config.json`: the config, and the circumstances in which it ran."""

import dataclasses
import importlib.metadata
import platform
from collections.abc import Mapping
from typing import Any, Self

import jax

from ensmix.config.code import Code
from ensmix.config.experiment import Experiment
from ensmix.core.dataset import DatasetInfo
from ensmix.runtime.devices import Devices

_PACKAGES = ("ensmix", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
_NOT_CONFIG = (
    *("format", "dataset", "converts_layers", "num_outputs", "total_steps"),
    *("groups_by_default", "devices", "versions", "code"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunRecord:
    experiment: Experiment
    dataset: DatasetInfo
    num_outputs: int
    total_steps: int
    converts_layers: bool = True
    """As in `Context`. A run keeps the model that it began with."""
    groups_by_default: bool = True
    """Whether the larger scales set `ensemble.norm_groups` when the run began."""
    code: Code = dataclasses.field(default_factory=Code)

    @property
    def modules(self) -> set[str]:
        """Those that it may name, as `module:Class`, under any key."""
        values = jax.tree.leaves(self.experiment.to_dict())
        return {v.partition(":")[0] for v in values if isinstance(v, str) and ":" in v}

    def to_json(self, devices: Devices) -> dict[str, Any]:
        return {
            **self.experiment.to_dict(),
            "dataset": dataclasses.asdict(self.dataset),
            "converts_layers": self.converts_layers,
            "groups_by_default": self.groups_by_default,
            "num_outputs": self.num_outputs,
            "total_steps": self.total_steps,
            "code": dataclasses.asdict(self.code),
            "devices": devices.describe(),
            "versions": {"python": platform.python_version()} | {p: _version(p) for p in _PACKAGES},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            experiment=Experiment.stored({k: v for k, v in stored.items() if k not in _NOT_CONFIG}),
            dataset=DatasetInfo.from_json(stored["dataset"]),
            converts_layers=stored.get("converts_layers", False),
            groups_by_default=stored.get("groups_by_default", False),
            num_outputs=stored["num_outputs"],
            total_steps=stored["total_steps"],
            code=Code(**stored.get("code", {})),
        )


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"
