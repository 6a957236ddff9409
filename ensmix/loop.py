"""The epoch loop: step, adapt, log, save."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ensmix.console import say
from ensmix.errors import DivergedError
from ensmix.job import Job
from ensmix.metrics.figures import headline
from ensmix.runtime import checkpoints
from ensmix.runtime.folder import RunFolder
from ensmix.runtime.profiler import Profiler
from ensmix.runtime.progress import Progress
from ensmix.runtime.tensorboard import TensorBoard
from ensmix.step import TrainState
from ensmix.warm_start import first_state


def run_epochs(job: Job, folder: RunFolder) -> TrainState:
    """Trains from the folder's last checkpoint, or from the start, to the last epoch."""
    state = _resumed_or_new(job, folder)
    first_step, epochs = int(state.step), job.config["train"]["epochs"]
    folder.rewind_history(first_step)
    saved_at = -math.inf

    with (
        checkpoints.CheckpointWriter(folder.checkpoints) as writer,
        TensorBoard(folder.tensorboard, first_step) as tensorboard,
        Progress(
            first_step=first_step,
            total_steps=job.trainer.total_steps,
            epochs=epochs,
            name=job.config["name"],
        ) as progress,
        Profiler(folder.tensorboard, job.config["runtime"]["profile_steps"]) as profiler,
    ):
        for epoch in range(first_step // job.sampler.steps_per_epoch + 1, epochs + 1):
            started, step = time.monotonic(), epoch * job.sampler.steps_per_epoch
            state = _train_until(step, job, state, (progress.step, profiler.step))
            state, figures = _end_epoch(job, state)

            record = {"epoch": epoch, "step": step, "seconds": time.monotonic() - started} | figures
            folder.append_history(record)
            tensorboard.write(record)
            progress.epoch(record)
            due = time.monotonic() - saved_at >= job.config["runtime"]["checkpoint_seconds"]
            if due or epoch == epochs:
                writer.save(step, state)
                saved_at = time.monotonic()
    return state


def _resumed_or_new(job: Job, folder: RunFolder) -> TrainState:
    step = checkpoints.latest_step(folder.checkpoints)
    if step is None:
        return first_state(job, folder)
    say(f"Resuming after epoch {step // job.sampler.steps_per_epoch}.")
    return checkpoints.restore(folder.checkpoints, step, job.abstract_state, job.devices.replicated)


def _train_until(
    stop: int, job: Job, state: TrainState, listeners: Sequence[Callable[[float], None]]
) -> TrainState:
    def report(step: int, loss: jax.Array) -> None:
        if not math.isfinite(value := float(loss)):
            raise _diverged(f"The loss became {value} at step {step + 1}")
        for listener in listeners:
            listener(value)

    # Each loss is read one step late, so that the device never waits for the host.
    pending = None
    for step in range(int(state.step), stop):
        state, loss = job.step(state, job.examples(step))
        if pending:
            report(*pending)
        pending = step, loss
    if pending:
        report(*pending)
    return state


def _end_epoch(job: Job, state: TrainState) -> tuple[TrainState, dict[str, Any]]:
    """Validates, lets the augmentations adapt, and starts the training metrics afresh."""
    variables, metrics, augment = jax.device_get((state.variables, state.metrics, state.augment))
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(variables)):
        raise _diverged(f"The weights became NaN or infinite at step {state.step}")
    figures: dict[str, Any] = {
        "learning_rate": float(job.trainer.learning_rate(int(state.step) - 1)),
        "train": {name: float(value) for name, value in metrics.compute().items()},
    }

    chain = job.trainer.augmentation
    if "validation" in job.dataset.splits:
        validation = job.validate(state)
        if not np.isfinite(validation.probs).all():
            raise _diverged(f"The predictions became NaN at step {state.step}")
        figures["validation"] = headline(validation)
        # NumPy's arithmetic likes to widen types, and the compiled step takes only its own.
        adapted = chain.adapt(augment, validation)
        augment = jax.tree.map(lambda new, old: np.asarray(new, old.dtype), adapted, augment)
    figures["augment"] = {
        name: np.asarray(value, np.float64).round(7).tolist()
        for name, value in chain.summary(augment).items()
    }

    fresh = jax.tree.map(np.zeros_like, metrics)
    augment, fresh = jax.device_put((augment, fresh), job.devices.replicated)
    return state.replace(augment=augment, metrics=fresh), figures


def _diverged(what: str) -> DivergedError:
    return DivergedError(
        f"{what}, so training has stopped. Any checkpoint in the run's folder is from before "
        "that. Lower the rates under optimizer, and try again in another --workdir."
    )
