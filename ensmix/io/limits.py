"""The cores and memory that this process may use, which a container or Slurm may limit."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path


@functools.cache
def usable_cores(root: Path = Path("/")) -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        cores += [math.ceil(quota / period) for quota, period in _settings(root, "cpu", *names)]
    return min(filter(None, cores), default=1)


def memory_limit(root: Path = Path("/")) -> int | None:
    """In bytes, if there is one."""
    names = ("memory.max", "memory.limit_in_bytes")
    return min(
        (size for name in names for (size,) in _settings(root, "memory", name)), default=None
    )


def _settings(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in those files, for each control group that sets them."""
    for group in _control_groups(root, controller):
        with contextlib.suppress(OSError, ValueError):  # Absent, or "max".
            numbers = [int(word) for name in names for word in (group / name).read_bytes().split()]
            if min(numbers) > 0:  # Version 1 writes -1 for no limit.
                yield numbers


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folder of this process's group, and of each one around it, whose limits hold too."""
    listing = root / "proc/self/cgroup"
    for line in os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 names none.
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / p for p in (own, *own.parents))
