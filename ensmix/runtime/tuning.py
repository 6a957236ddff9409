"""The one place where the platform changes how things are computed, and so how they round."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ensmix.core.context import Context
from ensmix.core.model import LoadedEncoder, bytes_of
from ensmix.io import machine
from ensmix.layers.cpu_convolution import cpu_convolve, unfused_convolve
from ensmix.runtime.devices import Devices
from ensmix.runtime.onnx import MOST_FILE_BYTES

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


def context_for(devices: Devices) -> Context:
    if _is_one_cpu(devices):
        return Context(convolve=cpu_convolve, map_rows=_row_by_row)
    if devices.platform == "cpu":
        return Context(convolve=unfused_convolve)
    return Context(avoid_gathers=devices.platform == "tpu")


def in_bfloat16(encoder: LoadedEncoder, devices: Devices) -> LoadedEncoder | None:
    """Returns the encoder with its products in bfloat16, where that is allowed and is faster."""
    is_faster = _is_one_cpu(devices) and machine.has_bfloat16()
    weights = encoder.encoder.in_bfloat16(encoder.weights) if is_faster else None
    return None if weights is None else encoder.replace(weights=weights)


def encodes_in_onnx(encoder: LoadedEncoder, devices: Devices) -> bool:
    can_be_written = encoder.encoder.runs_in_onnx and bytes_of(encoder.weights) <= MOST_FILE_BYTES
    return can_be_written and _is_one_cpu(devices)


def compiler_options(devices: Devices) -> dict[str, Any]:
    if devices.deterministic and devices.platform == "gpu":
        return dict(_DETERMINISTIC_GPU_OPTIONS)  # A promise rests on these, so none is left out.
    return _known_options(_CPU_OPTIONS) if devices.platform == "cpu" else {}


def run_once_options(devices: Devices, parameters: int) -> dict[str, Any]:
    """Returns options for an initialiser. Optimising a small model's costs more than it saves."""
    small_on_cpu = parameters < 1e6 and devices.platform == "cpu"
    return _known_options({"xla_backend_optimization_level": 0} if small_on_cpu else {})


def _is_one_cpu(devices: Devices) -> bool:
    """Several CPU devices stand in for accelerators, so they keep the same arithmetic."""
    return devices.platform == "cpu" and devices.count == 1


def _row_by_row(function: Callable) -> Callable:
    """Does `jax.vmap`'s work in a loop, in which a `switch` runs only the chosen branch."""
    return lambda *arrays: jax.lax.map(lambda row: function(*row), arrays)


def _known_options(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the options that XLA does not know, since they are not a stable interface."""
    return {name: value for name, value in options.items() if _is_known(name, value)}


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
