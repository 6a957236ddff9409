"""The one place where the platform changes how things are computed. Results stay the same."""

import ctypes
import functools
import platform
from collections.abc import Callable
from typing import Any

import jax

from ensmix.core.context import Context
from ensmix.core.model import LoadedEncoder, bytes_of
from ensmix.layers.cpu_convolution import cpu_convolve, unfused_convolve
from ensmix.runtime.devices import Devices
from ensmix.runtime.memory import free_host_bytes
from ensmix.runtime.onnx import MOST_FILE_BYTES
from ensmix.runtime.plugins import may_use_accelerator

_CPU_OPTIONS = {
    # YNNPACK's reductions and products, but Eigen's convolutions: YNNPACK's kernel gradient is
    # several times slower.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_REDUCE,LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    ),
    # JAX 0.10 would drop the barriers of `cpu_convolve` before it fuses.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
_DETERMINISTIC_GPU_OPTIONS = {
    "xla_gpu_exclude_nondeterministic_ops": True,
    # A resumed run may compile again, and must not choose its kernels by timing them.
    "xla_gpu_deterministic_ops": True,
}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_OLD_GLIBC_THRESHOLD, _LARGEST_THRESHOLD = 2**25, 2**31 - 1
_ROOM_BYTES, _WALL_BYTES = 2**30, 2**26
_COPIES = 12


def context_for(devices: Devices) -> Context:
    if _is_one_cpu(devices):
        return Context(convolve=cpu_convolve, map_rows=_row_by_row)
    if devices.platform == "cpu":
        return Context(convolve=unfused_convolve)
    return Context(avoid_gathers=devices.platform == "tpu")


def encodes_in_onnx(encoder: LoadedEncoder, devices: Devices) -> bool:
    can_be_written = encoder.encoder.runs_in_onnx and bytes_of(encoder.weights) <= MOST_FILE_BYTES
    return can_be_written and _is_one_cpu(devices)


def compiler_options(devices: Devices) -> dict[str, Any]:
    if devices.deterministic and devices.platform == "gpu":
        return dict(_DETERMINISTIC_GPU_OPTIONS)  # A promise rests on these, so none is left out.
    return _accepted(_CPU_OPTIONS) if devices.platform == "cpu" else {}


def run_once_options(devices: Devices, parameters: int) -> dict[str, Any]:
    """For a model's initialiser. If it is small, optimising would take longer than it saves."""
    small_on_cpu = parameters < 1e6 and devices.platform == "cpu"
    return _accepted({"xla_backend_optimization_level": 0} if small_on_cpu else {})


def _is_one_cpu(devices: Devices) -> bool:
    """Several CPU devices stand in for accelerators, so they keep the same arithmetic."""
    return devices.platform == "cpu" and devices.count == 1


def _row_by_row(function: Callable) -> Callable:
    """`jax.vmap` as a loop, in which a `switch` runs only the branch that is chosen."""
    return lambda *arrays: jax.lax.map(lambda row: function(*row), arrays)


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from handing freed memory back to the system, for the rest of the process.

    XLA allocates a step's temporaries afresh each time, and would fault every page in again.
    This works only before JAX starts its threads, so it goes by whether JAX may find an
    accelerator. `_M_ARENA_MAX` is there because only the main arena can hold blocks over 64 MB.

    An aligned block does not fit the hole that the last one left, so some ten of them pile up
    before one is used again. A block is therefore kept only if `_COPIES` of it would fit.
    """
    if platform.libc_ver()[0] == "glibc" and not may_use_accelerator():
        libc, largest = ctypes.CDLL(None), min(free_host_bytes() // _COPIES, _LARGEST_THRESHOLD)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MMAP_THRESHOLD, _OLD_GLIBC_THRESHOLD)  # Stands if the next is refused.
        libc.mallopt(_M_MMAP_THRESHOLD, largest)
        _leave_room_for_small_blocks(libc, min(_ROOM_BYTES, largest * 3 // 4))


def _leave_room_for_small_blocks(libc: ctypes.CDLL, size: int) -> None:
    """Or they would settle where a step's one large block was, and the next would need new pages.

    The room takes no memory until it is used.
    """
    libc.malloc.restype = ctypes.c_void_p
    room, _wall = libc.malloc(size), libc.malloc(_WALL_BYTES)
    libc.free(ctypes.c_void_p(room))


def _accepted(options: dict[str, Any]) -> dict[str, Any]:
    """XLA's options are not a stable interface, so one that it does not know is left out."""
    return {name: value for name, value in options.items() if _is_known(name, value)}


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
