"""A dry run of an experiment: what it needs, and how long it will take."""

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable

import jax

from ensmix.config.experiment import Experiment
from ensmix.evaluation.scoring import ScoringPlan
from ensmix.io.paths import PathLike
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runs.workdir import folder_for, keep_original_defaults
from ensmix.runtime import memory
from ensmix.runtime.processes import from_lead
from ensmix.training.job import Job, compile_job
from ensmix.training.train import prepare

_TIMED_CALLS = 10
_TIMING_SECONDS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class DryRun:
    job: Job
    plan: ScoringPlan
    folder: RunFolder
    steps_done: int
    step_seconds: float
    augment_seconds: float
    step_bytes: int
    free_bytes: int

    @property
    def seconds_left(self) -> float:
        return self.step_seconds * (self.job.setup.trainer.total_steps - self.steps_done)


def dry_run(experiment: Experiment, workdir: PathLike | None) -> DryRun:
    """Makes every check that training would, and times some steps. It leaves no run behind."""
    folder = folder_for(experiment, workdir)
    setup, plan = prepare(keep_original_defaults(folder.read_record(), experiment), folder)
    job = compile_job(setup)
    free_bytes = memory.free_bytes(setup.devices)

    state, batches = setup.initial_state().packed(), job.batches(range(_TIMED_CALLS + 1))

    def step() -> jax.Array:
        nonlocal state
        state, loss = job.step(state, next(batches))
        return loss

    with contextlib.closing(batches), memory.explaining_exhaustion():
        step_seconds = _median_seconds(step)
    augment, key, examples = jax.jit(setup.trainer.augmented), jax.random.key(0), job.examples(0)
    return DryRun(
        job=job,
        plan=plan,
        folder=folder,
        steps_done=checkpoints.latest_step(folder.checkpoints) or 0,
        step_seconds=step_seconds,
        augment_seconds=_median_seconds(lambda: augment(state.augment, key, examples)),
        step_bytes=memory.needed_bytes(job.step),
        free_bytes=free_bytes,
    )


def _median_seconds(work: Callable[[], object]) -> float:
    """Times a few calls, or fewer if they are slow. The first is a warm-up, and does not count."""
    times: list[float] = []
    while len(times) <= _TIMED_CALLS and from_lead(sum(times[1:]) < _TIMING_SECONDS):
        started = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])
