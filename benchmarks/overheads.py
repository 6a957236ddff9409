"""Time what a run spends besides its training steps. Each command prints one JSON line."""

import statistics
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Any
from unittest import mock

import jax
import psutil

from benchmarks.jobs import NOISE, compile_on_noise, train_as_a_run
from benchmarks.measuring import Commands, peak_host_bytes, print_line
from ensmix import cli
from ensmix.training.job import Job
from ensmix.training.loop import Hook, run_epochs
from ensmix.training.progress import Progress
from ensmix.training.trainer import PackedState

_GATE_EPOCHS = 4


class _AgainstBareSteps(Hook):
    """Follows each epoch with as many bare steps, so that both meet the same load."""

    def __init__(self, job: Job) -> None:
        self.whole: list[float] = []
        self.bare: list[float] = []
        self._job, self._examples = job, job.examples(0)
        self._state = job.setup.initial_state().packed()
        self._began = time.perf_counter()

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        ended = time.perf_counter()
        self.whole.append(ended - self._began)
        for _ in range(self._job.setup.sampler.steps_per_epoch):
            self._state, loss = self._job.step(self._state, self._examples)
        jax.block_until_ready(loss)
        self._began = time.perf_counter()
        self.bare.append(self._began - ended)


class _EpochSeconds(Hook):
    def __init__(self) -> None:
        self.seconds: list[float] = []

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        self.seconds.append(figures["seconds"])


def epoch(images: int, classes: int, epochs: int, widths: str | None) -> None:
    """Time whole epochs of `cifar10_camixup1:cpu`, each with a checkpoint, against bare steps."""
    overrides = {
        "data.count": images,
        "data.classes": classes,
        "data.validation_size": images // 20,
        "train.epochs": epochs,
        "runtime.checkpoint_seconds": 0,
    } | ({"network.widths": widths} if widths else {})
    job = compile_on_noise("cifar10_camixup1:cpu", overrides)
    train_as_a_run(job, timer := _AgainstBareSteps(job))
    print_line(
        epoch_s=statistics.median(timer.whole[1:]),
        bare_s=statistics.median(timer.bare[1:]),
        peak_gb=peak_host_bytes() / 1e9,
    )


def gate(rounds: int) -> None:
    """Time epochs of CAMixup and of Mixup at the `fitted` scale, in turns."""
    keys = {"data.count": 7500, "train.epochs": _GATE_EPOCHS}
    keys["runtime.validate_every"] = _GATE_EPOCHS
    jobs = {
        "mixup_s": compile_on_noise("cifar10_mixup1:fitted", keys),
        "camixup_s": compile_on_noise("cifar10_camixup1:fitted", keys),
        "in_thirds_s": compile_on_noise("cifar10_camixup1:fitted", keys | {"train.adapt_parts": 3}),
    }
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            run_epochs(job, job.setup.initial_state(), [timer := _EpochSeconds()])
            # The first epoch may compile, and the last validates whatever the method.
            times[name] += timer.seconds[1:-1]
    print_line(**{name: statistics.median(seconds) for name, seconds in times.items()})


def start() -> None:
    """Time `ensmix train` from the start of its process to its first step."""

    def stop(*_: object) -> None:
        print_line(start_s=time.time() - psutil.Process().create_time())
        sys.exit()

    noise = f"--config.data.name={NOISE}", "--config.shift.source=none"
    with tempfile.TemporaryDirectory() as workdir, mock.patch.object(Progress, "on_loss", stop):
        sys.exit(cli.main(["--config=cifar10_caugmixup:cpu", *noise, f"--workdir={workdir}"]))


def main() -> None:
    commands = Commands(__doc__)
    parser = commands.add(epoch)
    parser.add_argument("--images", type=int, default=5000, help="a twentieth are for validation")
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=4, help="the first is a warm-up")
    parser.add_argument("--widths", help="of the network, such as 8,8")
    commands.add(gate).add_argument("--rounds", type=int, default=2)
    commands.add(start)
    commands.run()


if __name__ == "__main__":
    main()
