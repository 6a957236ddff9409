"""The device mesh: one axis, over which the batch is sharded."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ensmix.errors import InputError


@dataclasses.dataclass(frozen=True)
class Devices:
    mesh: Mesh

    @classmethod
    def first(cls, count: int | None = None) -> Self:
        """The first `count` devices, or all of them."""
        available = jax.devices()
        if count is not None and count > len(available):
            raise InputError(
                f"runtime.devices is {count}, but JAX finds {len(available)} "
                f"({available[0].platform}). Lower it, or install JAX for your accelerator."
            )
        axis_types = (jax.sharding.AxisType.Auto,)
        return cls(Mesh(np.array(available[:count]), ("batch",), axis_types=axis_types))

    @property
    def count(self) -> int:
        return self.mesh.size

    @property
    def one(self) -> Any:
        return self.mesh.devices.flat[0]

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_row(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec("batch"))

    def describe(self) -> dict[str, Any]:
        return {"platform": self.one.platform, "kind": self.one.device_kind, "count": self.count}

    def __str__(self) -> str:
        return f"{self.count} x {self.one.device_kind}"
