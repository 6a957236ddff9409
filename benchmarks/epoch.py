"""Time whole epochs of a real run against its bare steps, and print one JSON line.

The run is `cifar10_camixup1:cpu` on noise, saving after every epoch. As many bare steps follow
each epoch, so that both kinds of timing meet the same state of the machine.
"""

import argparse
import dataclasses
import json
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import jax

from benchmarks.jobs import compiled
from benchmarks.measuring import peak_host_bytes
from ensmix.runs.folder import RunFolder
from ensmix.training.progress import Progress
from ensmix.training.train import finish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000, help="a twentieth are for validation")
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=4, help="the first is a warm-up")
    parser.add_argument("--widths", help="of the network, such as 8,8")
    arguments = parser.parse_args()
    overrides = {
        "data.name": "benchmarks.noise:Noise",
        "data.count": arguments.images,
        "data.classes": arguments.classes,
        "data.validation_size": arguments.images // 20,
        "train.epochs": arguments.epochs,
        "runtime.checkpoint_seconds": 0,
        "shift.source": "none",
    } | ({"network.widths": arguments.widths} if arguments.widths else {})

    job = compiled("cifar10_camixup1:cpu", overrides)
    state, examples = job.initial_state().packed(), job.examples(0)
    whole, bare, epoch_began = [], [], time.perf_counter()

    def after_epoch(*_: object) -> None:
        nonlocal state, epoch_began
        epoch_ended = time.perf_counter()
        whole.append(epoch_ended - epoch_began)
        for _step in range(job.sampler.steps_per_epoch):
            state, loss = job.step(state, examples)
        jax.block_until_ready(loss)
        epoch_began = time.perf_counter()
        bare.append(epoch_began - epoch_ended)

    with (
        tempfile.TemporaryDirectory() as workdir,
        mock.patch.object(Progress, "epoch", after_epoch),
    ):
        finish(dataclasses.replace(job, folder=RunFolder(Path(workdir))))
    times = {"epoch_s": statistics.median(whole[1:]), "bare_s": statistics.median(bare[1:])}
    print(json.dumps(times | {"peak_gb": peak_host_bytes() / 1e9}))


if __name__ == "__main__":
    main()
