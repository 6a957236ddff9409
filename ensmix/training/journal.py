"""All that a run leaves behind as it trains: its logs and its checkpoints."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from ensmix.core.model import bytes_of
from ensmix.core.types import PyTree
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runtime import processes
from ensmix.training.job import Job
from ensmix.training.profiler import Profiler
from ensmix.training.step import PackedState
from ensmix.training.tensorboard import TensorBoard

_LEAST_SECONDS, _MOST_SECONDS = 10, 600


class Journal:
    """That of any process but the lead, which writes nothing."""

    def step(self, state: PackedState, step: int, seconds: float) -> None:
        """After a step that does not end its epoch, `seconds` into it."""

    def epoch(self, state: PackedState, record: Mapping[str, Any], *, last: bool) -> None:
        """After an epoch, whose figures are `record`."""

    def save(self, state: PackedState, step: int, seconds: float) -> None:
        """A checkpoint, whether or not one is due."""


@contextlib.contextmanager
def open_journal(job: Job, first_step: int) -> Iterator[Journal]:
    """On leaving, every process waits until the last checkpoint is whole."""
    job.folder.rewind_history(first_step)
    with contextlib.ExitStack() as files:
        yield _Lead(files, job, first_step) if processes.is_lead() else Journal()
        processes.on_lead(files.close)()


def seconds_into_epoch(folder: RunFolder, step: int) -> float:
    """For a checkpoint from the middle of one."""
    return float(checkpoints.restore(folder.checkpoints, step, _clock(0))["epoch_seconds"])


class _Lead(Journal):
    def __init__(self, files: contextlib.ExitStack, job: Job, first_step: int) -> None:
        folder, runtime = job.folder, job.experiment.runtime
        self._folder, self._runtime, self._trainer = folder, runtime, job.trainer
        self._writer = files.enter_context(checkpoints.CheckpointWriter(folder.checkpoints))
        self._tensorboard = files.enter_context(TensorBoard(folder.tensorboard, first_step))
        self._profiler = files.enter_context(Profiler(folder.tensorboard, runtime.profile_steps))
        self._opened_at, self._saved_at = time.monotonic(), -math.inf
        self._saved_step = first_step
        self._checkpoint_seconds = runtime.checkpoint_seconds or 0.0

    def step(self, state: PackedState, step: int, seconds: float) -> None:
        self._profiler.step(state)
        unsaved_seconds = time.monotonic() - max(self._opened_at, self._saved_at)
        if unsaved_seconds >= self._runtime.mid_epoch_checkpoint_seconds:
            self.save(state, step, seconds)

    def epoch(self, state: PackedState, record: Mapping[str, Any], *, last: bool) -> None:
        self._profiler.step(state)
        with processes.alone():
            self._folder.append_history(record)
        self._tensorboard.write(record)
        if last or time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self.save(state, record["step"], 0)

    def save(self, state: PackedState, step: int, seconds: float) -> None:
        if step == self._saved_step:
            return
        on_host = jax.device_get(state)  # Only the lead is here, so it must not use the mesh.
        # Weights that are not finite must not push the good checkpoints out.
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_host.variables)):
            self._writer.save(step, self._trainer.unpacked(on_host), _clock(seconds))
            self._saved_at, self._saved_step = time.monotonic(), step
            if self._runtime.checkpoint_seconds is None:
                self._checkpoint_seconds = seconds_between_checkpoints(on_host)


def seconds_between_checkpoints(state: PyTree) -> float:
    """A second for each MB, so that saving takes a small share of a run of any size."""
    return min(max(bytes_of(state) / 1e6, _LEAST_SECONDS), _MOST_SECONDS)


def _clock(seconds: float) -> dict[str, np.ndarray]:
    return {"epoch_seconds": np.array(seconds, np.float32)}
