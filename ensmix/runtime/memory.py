"""How much memory a device has to give, and how much a compiled function needs."""

import contextlib
from pathlib import Path

import jax
import psutil

from ensmix.runtime.devices import Devices

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes(devices: Devices) -> int:
    """On each device. CPU devices share the host's memory."""
    stats = devices.one.memory_stats() or {}
    if devices.one.platform != "cpu" and "bytes_limit" in stats:
        return stats["bytes_limit"] - stats.get("bytes_in_use", 0)
    return _free_host_bytes() // devices.count


def needed_bytes(compiled: jax.stages.Compiled) -> int:
    """On each device, for arguments, results and temporaries; 0 if the backend cannot tell."""
    sizes = compiled.memory_analysis()
    if sizes is None:
        return 0
    not_donated = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + not_donated


def _free_host_bytes() -> int:
    """The least that the machine, a container's limit and `ulimit -v` leave."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # Absent, or "max".
            free.append(int(Path(path).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - used.vms)
    return max(0, min(free))
