"""The device mesh, with one axis over which the batch is sharded, and how JAX is started."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ensmix.core.errors import InputError
from ensmix.core.types import PyTree
from ensmix.runtime.processes import is_multiprocess

_MOST_BYTES = 2**30


@dataclasses.dataclass(frozen=True)
class Devices:
    mesh: Mesh
    deterministic: bool = False
    """Whether programs compiled for these devices must give the same bits in every run."""

    @classmethod
    def first(cls, count: int | None = None) -> Self:
        """Returns the first `count` devices, or all of them, over all processes."""
        # In the order of their processes, so that each holds one stretch of a batch.
        available = sorted(requested_devices(), key=lambda device: device.process_index)
        if count is not None and count > len(available):
            raise InputError(
                f"runtime.devices is {count}, but JAX finds {len(available)} "
                f"({available[0].platform}). Lower it, or install JAX for your accelerator."
            )
        if jax.process_count() > 1 and count not in (None, len(available)):
            raise InputError(
                f"runtime.devices is {count}, but several processes must use all their "
                f"{len(available)} devices. Set it to None."
            )
        axis_types = (jax.sharding.AxisType.Auto,)
        return cls(Mesh(np.array(available[:count]), ("batch",), axis_types=axis_types))

    @property
    def count(self) -> int:
        return self.mesh.size

    @property
    def one(self) -> Any:
        """One of this process's devices."""
        return self.mesh.local_devices[0]

    @property
    def platform(self) -> str:
        return self.one.platform

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_row(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec("batch"))

    def replicate(self, tree: PyTree) -> PyTree:
        """Puts a copy on every device. All processes must hold the same values."""

        def place(leaf: Any) -> jax.Array:
            if isinstance(leaf, jax.Array) and leaf.sharding == self.replicated:
                return leaf
            return jax.make_array_from_process_local_data(self.replicated, np.asarray(leaf))

        return jax.tree.map(place, tree)

    def own_share(self, rows: np.ndarray) -> np.ndarray:
        """Returns the rows of a batch that this process feeds."""
        return np.split(rows, jax.process_count())[jax.process_index()]

    def shard(self, share: PyTree) -> PyTree:
        """Returns the whole batch, made of each process's `own_share`."""
        return jax.make_array_from_process_local_data(self.by_row, share)

    def describe(self) -> dict[str, Any]:
        sizes = {"count": self.count, "processes": jax.process_count()}
        return {"platform": self.platform, "kind": self.one.device_kind} | sizes

    def __str__(self) -> str:
        processes = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
        return f"{self.count} x {self.one.device_kind}{processes}"


def requested_devices() -> list[Any]:
    """Returns the devices of the first platform in `JAX_PLATFORMS`, or else of JAX's choice.

    On a machine with no NVIDIA driver, JAX would pass over `cuda` and use the CPU without a word.
    """
    platform = (jax.config.values["jax_platforms"] or "").partition(",")[0]
    if not platform:
        return jax.devices()
    try:
        return jax.devices(platform)
    except (RuntimeError, AssertionError) as error:  # It asserts that some platform is left.
        raise InputError(
            f"JAX_PLATFORMS asks for {platform}, but JAX finds no such device. Check that this job "
            "or container was given one, and that ensmix was installed with its extra, as in "
            "pip install '.[cuda]'. To use the CPU, set JAX_PLATFORMS=cpu."
            + (f" JAX said: {error}" if str(error) else "")
        ) from error


def start_devices(
    count: int | None = None, *, deterministic: bool = False, preallocate: bool = True
) -> Devices:
    """Makes the settings that must come before JAX starts, and returns `Devices.first`.

    Without `preallocate`, JAX takes a GPU's memory as it needs it, and not three quarters at once.
    """
    if not preallocate:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    _enable_compilation_cache()
    return dataclasses.replace(Devices.first(count), deterministic=deterministic)


def _enable_compilation_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has a folder already.

    Several processes get no cache: JAX needs them to share it, and they may not share a disk.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None or is_multiprocess():
        return
    folder = platformdirs.user_cache_path("ensmix") / "programs"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        trim(folder, _MOST_BYTES)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # By default JAX skips what compiles in under a second, which adds up on a small model.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def trim(folder: Path, most_bytes: int) -> None:
    """Deletes the files that were read longest ago. JAX's own limit does so at every write.

    On a GPU, JAX also keeps a subfolder of autotuning results there.
    """
    files = [(file.stat(), file) for file in folder.rglob("*") if file.is_file()]
    for status, file in sorted(files, key=lambda found: -found[0].st_atime):
        if (most_bytes := most_bytes - status.st_size) < 0:
            file.unlink(missing_ok=True)
