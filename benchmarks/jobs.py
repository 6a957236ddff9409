"""Benchmarks train on noise: it needs no download, and speed does not depend on what it shows."""

import dataclasses
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.config.loading import load_experiment
from ensmix.data import Source, Split
from ensmix.data.loading import load_dataset
from ensmix.runs.folder import RunFolder
from ensmix.runtime.devices import start_devices
from ensmix.runtime.host import keep_freed_memory
from ensmix.training.hooks import hooks_of_a_run
from ensmix.training.job import Job, compile_job
from ensmix.training.loop import Hook, run_epochs
from ensmix.training.setup import Setup, build_setup

NOISE = "benchmarks.jobs:Noise"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise(Source):
    """Gives random images, by default of CIFAR's size."""

    count: int = 50_000
    classes: int = 10
    side: int = 32

    def read(self) -> tuple[dict[str, Split], list[str]]:
        rng, shape = np.random.default_rng(0), (self.side, self.side, 3)
        splits = {
            name: Split(
                rng.integers(0, 256, (count, *shape), np.uint8), np.arange(count) % self.classes
            )
            for name, count in (("train", self.count), ("test", 100))
        }
        return splits, [str(number) for number in range(self.classes)]


def set_up(experiment: Experiment) -> Setup:
    """Tunes the allocator as the command line does, so call it before anything starts JAX."""
    keep_freed_memory()
    runtime = experiment.runtime
    devices = start_devices(runtime.devices, deterministic=runtime.deterministic)
    dataset = load_dataset(experiment.data.make(), needs_validation=experiment.needs_validation)
    return build_setup(experiment, dataset, devices)


def compile_on_noise(name: str, overrides: Mapping[str, Any]) -> Job:
    keys = {"data.name": NOISE, "shift.source": "none", **overrides}
    return compile_job(set_up(load_experiment(name, keys)))


def train_as_a_run(job: Job, *first_hooks: Hook) -> None:
    """Trains with the logs and checkpoints of a real run, since they are part of its time."""
    with (
        tempfile.TemporaryDirectory() as workdir,
        hooks_of_a_run(job.setup, RunFolder(Path(workdir)), first_step=0) as hooks,
    ):
        run_epochs(job, job.setup.initial_state(), [*first_hooks, *hooks])
