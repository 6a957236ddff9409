"""How much memory a device has to give, and how much a compiled function needs."""

import contextlib
from collections.abc import Iterator

import jax

from ensmix.core.errors import InputError
from ensmix.io.machine import free_host_bytes
from ensmix.runtime.devices import Devices
from ensmix.runtime.processes import on_lead

REMEDY = (
    "Raise train.accumulate, which splits each step into that many smaller passes, or use more "
    "devices."
)


@contextlib.contextmanager
def explaining_exhaustion() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if isinstance(error, InputError) or "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            f"The device ran out of memory. {REMEDY} That is another experiment, so give it a new "
            "`workdir`. If it happened while predicting, lower evaluate.batch_size instead."
        ) from error


@on_lead
def free_bytes(devices: Devices) -> int:
    """Returns the free memory of each device. CPU devices share the host's memory."""
    stats = devices.one.memory_stats() or {}
    if devices.platform != "cpu" and "bytes_limit" in stats:
        return stats["bytes_limit"] - stats.get("bytes_in_use", 0)
    return free_host_bytes() // len(devices.mesh.local_devices)


def needed_bytes(compiled: jax.stages.Compiled) -> int:
    """Returns the bytes a device needs for arguments, results and temporaries, or 0 if unknown."""
    sizes = compiled.memory_analysis()
    if sizes is None:
        return 0
    not_donated = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + not_donated
