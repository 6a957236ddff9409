"""Time the host's share of training, with a network that does nothing, and print one JSON line.

The state has its real arrays, and the run feeds, validates, adapts, logs and saves as usual. So
these times are the least that a step and the end of an epoch can take on any accelerator.
"""

import argparse
import dataclasses
import statistics
import time
from typing import Any, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array

from benchmarks.jobs import compile_on_noise, train_as_a_run
from benchmarks.measuring import print_line
from ensmix.core.types import Examples
from ensmix.ensembles import BatchEnsemble
from ensmix.training.job import sharded_step
from ensmix.training.trainer import PackedState, Trainer


class IdleEnsemble(BatchEnsemble):
    def __call__(self, inputs: Array, *, train: bool) -> Array:
        if self.is_initializing():
            return super().__call__(inputs, train=train)
        return jnp.zeros((*inputs.shape[:2], self.num_outputs))


class IdleTrainer(Trainer):
    def packed_step(
        self, state: PackedState, examples: Examples, is_sharded: bool = False
    ) -> tuple[PackedState, Array]:
        # The barrier keeps JAX from dropping the arguments, which are most of a call's cost.
        return jax.lax.optimization_barrier((state, examples))[0], jnp.float32(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="cifar10_caugmixup:gpu")
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()
    overrides = {
        "data.count": 50_000,
        "ensemble.name": "benchmarks.host:IdleEnsemble",
        "train.epochs": arguments.epochs,
    }
    job = compile_on_noise(arguments.config, overrides)
    setup = job.setup
    parts = {
        field.name: getattr(setup.trainer, field.name) for field in dataclasses.fields(Trainer)
    }
    idle = sharded_step(IdleTrainer(**parts), setup.devices)
    step = idle.lower(setup.trainer.abstract_packed_state, setup.abstract_examples).compile()
    began = []

    def timed_step(*arguments: Any) -> Any:
        began.append(time.perf_counter())
        return step(*arguments)

    train_as_a_run(dataclasses.replace(job, step=cast(jax.stages.Compiled, timed_step)))

    # The first epoch's end compiles and always saves, so the times start at the third.
    length = setup.sampler.steps_per_epoch
    firsts = range(2 * length, len(began) - length, length)
    steps = [(began[first + length - 1] - began[first]) / (length - 1) for first in firsts]
    ends = [began[first + length] - began[first + length - 1] for first in firsts]
    times = {"step_ms": statistics.median(steps), "epoch_end_ms": statistics.median(ends)}
    figures = {name: round(1e3 * seconds, 3) for name, seconds in times.items()}
    print_line(**vars(arguments), **figures, devices=str(setup.devices))


if __name__ == "__main__":
    main()
