"""All that a run leaves behind as it trains: its logs and its checkpoints."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from ensmix.config.settings import RuntimeSettings
from ensmix.core.model import bytes_of
from ensmix.core.types import PyTree
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runtime import processes
from ensmix.training.profiler import Profiler
from ensmix.training.tensorboard import TensorBoard

_LEAST_SECONDS, _MOST_SECONDS = 10, 600


class Journal:
    """That of any process but the lead, which writes nothing."""

    def step(self, loss: jax.Array) -> bool:
        """After a step that does not end its epoch. Returns whether a checkpoint is due."""
        return False

    def epoch(self, state: PyTree, record: Mapping[str, Any], *, last: bool) -> None:
        """After an epoch, whose figures are `record`."""

    def save(self, state: PyTree, step: int, seconds: float) -> None:
        """Writes a checkpoint, `seconds` into its epoch."""


@contextlib.contextmanager
def open_journal(folder: RunFolder, runtime: RuntimeSettings, first_step: int) -> Iterator[Journal]:
    """On leaving, every process waits until the last checkpoint is whole."""
    folder.rewind_history(first_step)
    with contextlib.ExitStack() as files:
        yield _Lead(files, folder, runtime, first_step) if processes.is_lead() else Journal()
        processes.on_lead(files.close)()


def seconds_into_epoch(folder: RunFolder, step: int) -> float:
    """For a checkpoint from the middle of one."""
    return float(checkpoints.restore(folder.checkpoints, step, _clock(0))["epoch_seconds"])


class _Lead(Journal):
    def __init__(
        self,
        files: contextlib.ExitStack,
        folder: RunFolder,
        runtime: RuntimeSettings,
        first_step: int,
    ) -> None:
        self._folder, self._runtime = folder, runtime
        self._writer = files.enter_context(checkpoints.CheckpointWriter(folder.checkpoints))
        self._tensorboard = files.enter_context(TensorBoard(folder.tensorboard, first_step))
        self._profiler = files.enter_context(Profiler(folder.tensorboard, runtime.profile_steps))
        self._opened_at, self._saved_at = time.monotonic(), -math.inf
        self._saved_step = first_step
        self._checkpoint_seconds = runtime.checkpoint_seconds or 0.0

    def step(self, loss: jax.Array) -> bool:
        self._profiler.step(loss)
        unsaved_seconds = time.monotonic() - max(self._opened_at, self._saved_at)
        return unsaved_seconds >= self._runtime.mid_epoch_checkpoint_seconds

    def epoch(self, state: PyTree, record: Mapping[str, Any], *, last: bool) -> None:
        self._profiler.step(state)
        with processes.alone():
            self._folder.append_history(record)
        self._tensorboard.write(record)
        if last or time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self.save(state, record["step"], 0)

    def save(self, state: PyTree, step: int, seconds: float) -> None:
        if step == self._saved_step:
            return
        on_host = jax.device_get(state)
        # Weights that are not finite must not push the good checkpoints out.
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_host.variables)):
            self._writer.save(step, on_host, _clock(seconds))
            self._saved_at, self._saved_step = time.monotonic(), step
            if self._runtime.checkpoint_seconds is None:
                self._checkpoint_seconds = seconds_between_checkpoints(on_host)


def seconds_between_checkpoints(state: PyTree) -> float:
    """A second for each MB, so that saving takes a small share of a run of any size."""
    return min(max(bytes_of(state) / 1e6, _LEAST_SECONDS), _MOST_SECONDS)


def _clock(seconds: float) -> dict[str, np.ndarray]:
    return {"epoch_seconds": np.array(seconds, np.float32)}
