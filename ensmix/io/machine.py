"""The cores and memory that this process may use, and work that is spread over those cores."""

import collections
import concurrent.futures
import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import psutil

A = TypeVar("A")
B = TypeVar("B")

_MOST_THREADS = 32


@functools.cache
def usable_cores(root: Path = Path("/")) -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        cores += [math.ceil(quota / period) for quota, period in _settings(root, "cpu", *names)]
    return min(filter(None, cores), default=1)


@functools.cache
def has_bfloat16() -> bool:
    """Returns whether Linux says that this x86 processor multiplies bfloat16 numbers itself."""
    about = Path("/proc/cpuinfo")
    return about.exists() and b"avx512_bf16" in about.read_bytes()


def memory_limit(root: Path = Path("/")) -> int | None:
    """Returns the control group's memory limit in bytes, if there is one."""
    names = ("memory.max", "memory.limit_in_bytes")
    return min(
        (size for name in names for (size,) in _settings(root, "memory", name)), default=None
    )


def _settings(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """Yields the numbers in the files `names`, for each control group that sets them."""
    for group in _control_groups(root, controller):
        with contextlib.suppress(OSError, ValueError):  # Absent, or "max".
            numbers = [int(word) for name in names for word in (group / name).read_bytes().split()]
            if min(numbers) > 0:  # Version 1 writes -1 for no limit.
                yield numbers


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """Yields the folders of this process's group and of its ancestors, whose limits apply too."""
    listing = root / "proc/self/cgroup"
    for line in os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 names none.
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / p for p in (own, *own.parents))


def thread_map(
    function: Callable[[A], B], items: Iterable[A], workers: int | None = None, *, ahead: int = 4
) -> Iterator[B]:
    """Maps in threads, by default one a core. Each keeps at most `ahead` results waiting.

    An executor's own `map` has no such limit, and would fill the memory.
    """
    count = workers or min(usable_cores(), _MOST_THREADS)
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        pending: collections.deque[concurrent.futures.Future[B]] = collections.deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead * count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def free_host_bytes() -> int:
    """Returns the least free memory under the limits of the machine, the job and `ulimit -v`."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if (of_the_job := memory_limit()) is not None:
        free.append(of_the_job - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - used.vms)
    return max(0, min(free))
