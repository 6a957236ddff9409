"""The training loop: step, adapt, log, save."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ensmix.core.errors import DivergedError, PreemptedError
from ensmix.io.console import say
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.figures import headline
from ensmix.runs import checkpoints
from ensmix.runtime.processes import from_lead
from ensmix.training.average import with_renewed_average
from ensmix.training.job import Job
from ensmix.training.journal import open_journal, seconds_into_epoch
from ensmix.training.preemption import Preemption
from ensmix.training.progress import Progress
from ensmix.training.step import PackedState, TrainState


def run_epochs(job: Job) -> TrainState:
    """Trains from the folder's last checkpoint, or from the start, to the last epoch."""
    state, seconds = _resumed_or_new(job)
    step, total_steps = int(state.step), job.trainer.total_steps

    with Preemption(job.devices) as preemption:
        with (
            open_journal(job, step) as journal,
            Progress(job.experiment, first_step=step, total_steps=total_steps) as progress,
            contextlib.closing(job.batches(range(step, total_steps))) as batches,
        ):
            losses, epoch_began = _Losses(progress.step), time.monotonic() - seconds
            for examples in batches:
                state, loss = job.step(state, examples)
                step += 1
                losses.add(step, loss)
                epoch, steps_into_next = divmod(step, job.sampler.steps_per_epoch)
                if steps_into_next:
                    journal.step(state, step, time.monotonic() - epoch_began)
                else:
                    losses.catch_up()
                    state, figures = _end_epoch(job, state, step)
                    if step == total_steps:
                        state = with_renewed_average(job, state, job.examples)
                    seconds = time.monotonic() - epoch_began
                    record = {"epoch": epoch, "step": step, "seconds": seconds} | figures
                    progress.epoch(record)
                    journal.epoch(state, record, last=step == total_steps)
                    epoch_began = time.monotonic()
                if preemption.poll():
                    losses.catch_up()
                    journal.save(state, step, time.monotonic() - epoch_began)
                    break
        if preemption.has_come():
            say(f"Stopped by SIGTERM, and saved at step {step:,}. The same command resumes it.")
            raise PreemptedError
    return job.trainer.unpacked(state)


def _resumed_or_new(job: Job) -> tuple[PackedState, float]:
    """The state, and the seconds that its epoch has already taken."""
    state = checkpoints.restore_newest(job.folder.checkpoints, job.abstract_state)
    if state is None:
        return job.first_state().packed(), 0
    epochs, steps = divmod(int(state.step), job.sampler.steps_per_epoch)
    place = f"step {steps:,} of epoch {epochs + 1}" if steps else f"epoch {epochs}"
    say(f"Resuming after {place}.")
    seconds = seconds_into_epoch(job.folder, int(state.step)) if steps else 0
    return job.devices.replicate(state).packed(), seconds


class _Losses:
    """Reads each loss one step late, so that the device never waits for the host."""

    def __init__(self, listener: Callable[[float], None]) -> None:
        self._listener = listener
        self._unread: tuple[int, jax.Array] | None = None

    def add(self, step: int, loss: jax.Array) -> None:
        self.catch_up()
        self._unread = step, loss

    def catch_up(self) -> None:
        if self._unread is not None:
            (step, loss), self._unread = self._unread, None
            if not math.isfinite(value := np.asarray(loss).item()):
                raise _diverged(f"The loss became {value} at step {step}")
            self._listener(value)


def _end_epoch(job: Job, state: PackedState, step: int) -> tuple[PackedState, dict[str, Any]]:
    """Validates, lets the augmentations adapt, and starts the training metrics afresh."""
    on_devices, no_metrics = job.epoch_summary(state)
    validation = job.validate(state) if _is_time_to_validate(job, step) else None
    summary = jax.device_get(on_devices)
    if not summary.is_finite:
        raise _diverged(f"The weights became NaN or infinite at step {step}")
    figures: dict[str, Any] = {
        "learning_rate": float(summary.learning_rate),
        "train": {name: float(value) for name, value in summary.train.items()},
    }

    if validation is not None:
        figures["validation"] = headline(_finite(validation, step))
    if validation is not None or job.trainer.augmentation.needs_validation:
        state = adapted(job, state, step, validation)
    figures["augment"] = {
        name: np.asarray(value, np.float64).round(7).tolist()
        for name, value in job.trainer.augmentation.summary(jax.device_get(state.augment)).items()
    }
    return state.replace(metrics=no_metrics), figures


def adapted(
    job: Job, state: PackedState, step: int, whole: LabelledPredictions | None = None
) -> PackedState:
    """The state after each augmentation has seen this epoch's part of the validation split.

    `whole` has the predictions for all of that split, if they have been made already.
    """
    assert job.validation is not None
    labels = job.validation.labels
    if (parts := min(job.experiment.train.adapt_parts, len(labels))) == 1:
        validation = whole or _finite(job.validate(state), step)
    else:
        turn = step // job.sampler.steps_per_epoch % parts
        rows = np.sort(np.argsort(labels, kind="stable")[turn::parts])  # A share of every class.
        validation = whole.take(rows) if whole else _finite(job.validate(state, rows), step)
    old = jax.device_get(state.augment)
    new = job.trainer.augmentation.adapt(old, validation)
    # NumPy's arithmetic likes to widen types, and the compiled step takes only its own.
    new = jax.tree.map(lambda new, old: np.asarray(new, old.dtype), new, old)
    # From the lead, so that a method which draws on the host stays the same in every process.
    return state.replace(augment=job.devices.replicate(from_lead(new)))


def _is_time_to_validate(job: Job, step: int) -> bool:
    """On the whole split. A method that adapts to all of it gives its figures for free."""
    every = job.experiment.runtime.validate_every * job.sampler.steps_per_epoch
    is_free = job.trainer.augmentation.needs_validation and job.experiment.train.adapt_parts == 1
    is_due = is_free or step % every == 0 or step == job.trainer.total_steps
    return is_due and job.validation is not None


def _finite(validation: LabelledPredictions, step: int) -> LabelledPredictions:
    if not np.isfinite(validation.probs).all():
        raise _diverged(f"The predictions became NaN at step {step}")
    return validation


def _diverged(what: str) -> DivergedError:
    return DivergedError(
        f"{what}, so training has stopped. Any checkpoint in the run's folder is from before "
        "that. Lower the rates under optimizer, and try again in another --workdir."
    )
