"""The hooks by which a run is logged, saved, profiled and stopped."""

import contextlib
import functools
import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2

from ensmix.core.errors import InputError, PreemptedError, writing_to
from ensmix.core.model import bytes_of
from ensmix.core.types import PyTree
from ensmix.io.console import logger
from ensmix.io.paths import absolute, in_bucket
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runtime import processes
from ensmix.runtime.devices import Devices
from ensmix.training.loop import Hook
from ensmix.training.progress import Progress
from ensmix.training.setup import Setup
from ensmix.training.trainer import PackedState, TrainState

_LEAST_SECONDS, _MOST_SECONDS = 10, 600
_WARM_UP_STEPS = 2
_POINTS_AN_EPOCH, _MOST_STEPS_A_POINT = 20, 100


@contextlib.contextmanager
def hooks_of_a_run(setup: Setup, folder: RunFolder, first_step: int) -> Iterator[list[Hook]]:
    """Yields a run's hooks. Only the lead process gets those that write.

    On leaving, all processes wait for the lead's last checkpoint.

    Raises:
        PreemptedError: On leaving, if SIGTERM has come.
    """
    folder.rewind_history(first_step)
    with Preemption(setup.devices) as preemption:
        with contextlib.ExitStack() as stack, Progress(setup, first_step) as progress:
            hooks: list[Hook] = [progress, preemption]

            @processes.on_lead  # So that every process learns of a failure.
            def add_those_that_write() -> None:
                steps = setup.experiment.runtime.profile_steps
                hooks.append(stack.enter_context(Profiler(folder.tensorboard, steps)))
                hooks.append(History(folder))
                board = TensorBoard(folder.tensorboard, first_step, setup.sampler.steps_per_epoch)
                hooks.append(stack.enter_context(board))
                hooks.append(
                    stack.enter_context(Checkpoints(setup, folder.checkpoints, first_step))
                )

            add_those_that_write()
            yield hooks
            processes.on_lead(stack.close)()
        if preemption.was_signalled():
            step = checkpoints.latest_step(folder.checkpoints) or 0
            logger.info(
                f"Stopped by SIGTERM, and saved at step {step:,}. The same command resumes it."
            )
            raise PreemptedError


def restore_last_state(setup: Setup, folder: RunFolder) -> tuple[TrainState, float] | None:
    """Reads what `Checkpoints` saved last: the state, and the seconds that its epoch has taken."""
    state = checkpoints.restore_newest(folder.checkpoints, setup.trainer.abstract_state)
    if state is None:
        return None
    epochs, steps = divmod(int(state.step), setup.sampler.steps_per_epoch)
    place = f"step {steps:,} of epoch {epochs + 1}" if steps else f"epoch {epochs}"
    logger.info(f"Resuming after {place}.")
    clock = (
        checkpoints.restore(folder.checkpoints, int(state.step), _clock(0)) if steps else _clock(0)
    )
    return setup.devices.replicate(state), float(clock["epoch_seconds"])


class History(Hook):
    """Appends each epoch's figures to `metrics.jsonl`."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        self._folder.append_history(figures)


class Checkpoints(Hook, contextlib.AbstractContextManager):
    """Saves the state now and then, at the end, and when the run is stopped."""

    def __init__(self, setup: Setup, folder: Path, first_step: int) -> None:
        self._runtime, self._trainer = setup.experiment.runtime, setup.trainer
        self._writer = checkpoints.CheckpointWriter(folder)
        self._opened_at, self._saved_at = time.monotonic(), -math.inf
        self._saved_step = first_step
        self._seconds_between = self._runtime.checkpoint_seconds or 0.0

    def on_step(self, state: PackedState, step: int, seconds: float) -> None:
        unsaved_seconds = time.monotonic() - max(self._opened_at, self._saved_at)
        if unsaved_seconds >= self._runtime.mid_epoch_checkpoint_seconds:
            self._save(state, step, seconds)

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        is_last = figures["step"] == self._trainer.total_steps
        if is_last or time.monotonic() - self._saved_at >= self._seconds_between:
            self._save(state, figures["step"], 0)

    def on_stop(self, state: PackedState, step: int, seconds: float) -> None:
        self._save(state, step, seconds)

    def __exit__(self, *_: object) -> None:
        self._writer.__exit__()

    def _save(self, state: PackedState, step: int, seconds: float) -> None:
        if step == self._saved_step:
            return
        on_host = jax.device_get(state)  # Only the lead is here, so it must not use the mesh.
        # Weights that are not finite must not push the good checkpoints out.
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_host.variables)):
            self._writer.save(step, self._trainer.unpacked(on_host), _clock(seconds))
            self._saved_at, self._saved_step = time.monotonic(), step
            if self._runtime.checkpoint_seconds is None:
                self._seconds_between = seconds_between_checkpoints(on_host)


def seconds_between_checkpoints(state: PyTree) -> float:
    """Allows a second for each MB, so that saving takes a small share of a run of any size."""
    return min(max(bytes_of(state) / 1e6, _LEAST_SECONDS), _MOST_SECONDS)


def _clock(seconds: float) -> dict[str, np.ndarray]:
    return {"epoch_seconds": np.array(seconds, np.float32)}


class TensorBoard(Hook, contextlib.AbstractContextManager):
    """Writes each event at once. `SummaryWriter` has a thread, which hangs on a full disk."""

    def __init__(self, folder: Path, first_step: int, steps_per_epoch: int) -> None:
        self._folder, self._step = folder, first_step
        self._steps_a_point = min(-(-steps_per_epoch // _POINTS_AN_EPOCH), _MOST_STEPS_A_POINT)
        self._losses: list[float] = []
        with writing_to(folder):
            folder.mkdir(exist_ok=True)
            self._writer = EventsWriter(str(absolute(folder) / "events"))
        # A start hides the events that a killed run wrote after its last checkpoint.
        self._write(first_step + 1, session_log={"status": "START"})

    def on_loss(self, loss: float) -> None:
        self._step += 1
        self._losses.append(loss)
        if self._step % self._steps_a_point == 0:
            mean = {"tag": "train/step_loss", "simple_value": statistics.fmean(self._losses)}
            self._write(self._step, summary={"value": [mean]})
            self._losses.clear()

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        flat = flatten_dict(dict(figures), sep="/").items()
        scalars = [{"tag": tag, "simple_value": v} for tag, v in flat if isinstance(v, float)]
        self._write(figures["step"], summary={"value": scalars})

    def __exit__(self, *_: object) -> None:
        with writing_to(self._folder):
            self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        with writing_to(self._folder):
            self._writer.write_event(event_pb2.Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()


class Profiler(Hook, contextlib.AbstractContextManager):
    """Traces a few steps with JAX's profiler."""

    def __init__(self, folder: Path, steps: int) -> None:
        if steps and in_bucket(folder):
            raise InputError("runtime.profile_steps needs a disk. Give a local `workdir`.")
        self._folder = folder
        self._steps = steps
        self._done = 0
        self._trace = contextlib.ExitStack()

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        self.on_step(state, figures["step"], 0)

    def on_step(self, state: PackedState, step: int, seconds: float) -> None:
        self._done += 1
        if not self._steps or self._done > _WARM_UP_STEPS + self._steps:
            return
        jax.block_until_ready(state)
        if self._done == _WARM_UP_STEPS:
            self._trace.callback(logger.info, f"Wrote a profile into {self._folder}.")
            self._trace.enter_context(jax.profiler.trace(self._folder, create_perfetto_trace=True))
        elif self._done == _WARM_UP_STEPS + self._steps:
            self._trace.close()

    def __exit__(self, *_: object) -> None:
        self._trace.close()


class Preemption(Hook, contextlib.AbstractContextManager):
    """Turns SIGTERM into a stop that every process makes at the same step.

    Outside this context there is nothing to save, and SIGTERM ends the process as usual.
    """

    def __init__(self, devices: Devices) -> None:
        own_devices = len(devices.mesh.local_devices)
        self._ballot = functools.cache(lambda vote: devices.shard(np.full(own_devices, vote)))
        self._signalled = False
        self._vote: Any = False
        self._any = jax.jit(jnp.any, out_shardings=devices.replicated)
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, self._note)
            self._restore.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    def should_stop(self) -> bool:
        """Processes vote, and read the result a call late so as not to wait."""
        if not processes.is_multiprocess():
            return self._signalled
        earlier, self._vote = self._vote, self._any(self._ballot(self._signalled))
        return bool(earlier)

    def was_signalled(self) -> bool:
        """Returns whether SIGTERM has come to any process, without the delay of `should_stop`."""
        self.should_stop()
        return self.should_stop()

    def _note(self, *_: object) -> None:
        self._signalled = True
