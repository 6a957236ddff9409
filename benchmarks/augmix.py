"""Time AugMix on the device, and with Pillow on every core, and print one JSON line."""

import json
import multiprocessing
import statistics

import numpy as np

from benchmarks import pillow_augmix
from benchmarks.measuring import median_seconds
from ensmix.io.limits import usable_cores

_ROWS, _MEMBERS = 128, 4
_ROUNDS = 5


def main() -> None:
    # Imported here, so that Pillow's worker processes do not import JAX.
    import jax

    from benchmarks.jobs import compiled
    from ensmix.runtime.tuning import compiler_options

    overrides = {"data.name": "benchmarks.noise:Noise", "data.count": 1000, "runtime.devices": 1}
    overrides |= {"augment.chain": "augmix", "train.batch_size": _ROWS, "ensemble.size": _MEMBERS}
    job = compiled("cifar10_be:smoke", overrides)
    options = compiler_options(job.devices)
    augment, examples = jax.jit(job.trainer.augmented, compiler_options=options), job.examples(0)
    arguments = {"augmix": ()}, jax.random.key(0), examples

    cores = usable_cores()
    shares = np.array_split(np.asarray(examples.inputs).reshape(-1, 32, 32, 3), cores)
    device, pillow = [], []
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        for _ in range(_ROUNDS):
            device.append(median_seconds(lambda: jax.block_until_ready(augment(*arguments)), 3))
            pillow.append(median_seconds(lambda: pool.map(pillow_augmix.augmix, shares), 3))
    times = {"device_images_per_s": device, "pillow_images_per_s": pillow}
    print(json.dumps({k: _ROWS * _MEMBERS / statistics.median(v) for k, v in times.items()}))


if __name__ == "__main__":
    main()
