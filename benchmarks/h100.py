"""Compile training steps for H100s on a machine that has none, and print what they do.

`make compile-counts` runs this with the compiler that it needs. The figures are counts, not times.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks.hlo import Program
from benchmarks.measuring import markdown_table
from ensmix.config.loading import load_experiment
from ensmix.core.dataset import DatasetInfo, Preprocess
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import abstract_examples
from ensmix.training.job import sharded_step
from ensmix.training.setup import build_trainer

# XLA's description of an H100 SXM with 80 GB.
_SPECIFICATION = {
    "cuda_compute_capability": "{major: 9}",
    "clock_rate_ghz": 1.98,
    "core_count": 132,
    "fpus_per_core": 128,
    "device_memory_size": 84_942_979_072,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "threads_per_core_limit": 2048,
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
}
CIFAR10 = DatasetInfo(
    class_names=tuple("0123456789"),
    input_shape=(32, 32, 3),
    input_dtype="uint8",
    preprocess=Preprocess((0.5,) * 3, (0.25,) * 3),
    counts={"train": 50_000, "validation": 2500},
    checksum="",
    group_names=(),
    is_of_photos=False,
    cropped=False,
    levels="full",
    notes=(),
    warnings=(),
    bursts=None,
)
_BFLOAT16 = {"train.dtype": "bfloat16"}
_WHOLE_BATCH = {"ensemble.norm_groups": 1}
_ONE_NETWORK = {"ensemble.name": "single", "train.batch_size": 512}
_ROWS: list[tuple[str, int, str, dict[str, Any]]] = [
    ("`cifar10_caugmixup`, in float32", 1, "paper", {}),
    ("in bfloat16", 1, "paper", _BFLOAT16),
    ("one plain network on as many rows, in bfloat16", 1, "paper", _BFLOAT16 | _ONE_NETWORK),
    ("`cifar10_caugmixup`, in bfloat16", 8, "paper", _BFLOAT16),
    ("with `ensemble.norm_groups=1`", 8, "paper", _BFLOAT16 | _WHOLE_BATCH),
    ("`cifar10_caugmixup:gpu`", 1, "gpu", {}),
]


@functools.cache
def h100s(count: int) -> Devices:
    """Returns devices that can be compiled for, but hold no array."""
    jax.devices()  # This loads the plugin.
    card = " ".join(f"{key}: {value}" for key, value in _SPECIFICATION.items())
    target = (
        'platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3" '
        f"dnn_version_info {{major: 9 minor: 10}} gpu_device_info {{{card}}}"
    )
    host = topologies.get_topology_desc(
        platform="cuda", topology=f"1x1x{count}", target_config=target
    )
    axis_types = (jax.sharding.AxisType.Auto,)
    return Devices(jax.sharding.Mesh(np.array(host.devices), ("batch",), axis_types=axis_types))


def compiled(traced: jax.stages.Traced) -> Program:
    try:
        lowered = traced.lower()
    except RuntimeError as error:
        if "Unknown backend" not in str(error):
            raise
        # Nothing else needs a GPU's runtime in order to be lowered.
        raise RuntimeError("The program has a call back to the host.") from error
    untuned: dict[str, Any] = {"xla_gpu_autotune_level": 0}  # Tuning needs the card itself.
    return Program.of(lowered.compile(untuned))


def traced_step(name: str, overrides: Mapping[str, Any], count: int) -> jax.stages.Traced:
    """Traces the experiment's training step on CIFAR-10, as a run would make it."""
    experiment = load_experiment(name, overrides)
    devices = dataclasses.replace(h100s(count), deterministic=experiment.runtime.deterministic)
    trainer, sampler = build_trainer(experiment, CIFAR10, devices)
    state = trainer.abstract_packed_state
    examples = abstract_examples(CIFAR10, sampler.rows, sampler.members)
    return sharded_step(trainer, devices).trace(state, examples)


def main() -> None:
    rows = []
    for label, count, scale, overrides in _ROWS:
        step = compiled(traced_step(f"cifar10_caugmixup:{scale}", overrides, count))
        counts = (count, len(step.convolutions), len(step.kernels))
        moved = sum(kernel.bytes_moved for kernel in step.kernels)
        sizes = (
            f"{moved / 1e9:.1f}",
            len(step.having("all-reduce")),
            f"{step.temporary_bytes / 1e9:.1f}",
        )
        rows.append([label, *counts, *sizes])
    headings = ["step", "H100s", "convolutions", "other kernels", "GB that those move"]
    print(f"JAX {jax.__version__}\n")
    print(markdown_table([*headings, "all-reduces", "temporary GB"], rows))


if __name__ == "__main__":
    main()
