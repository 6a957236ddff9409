"""The training loop. It needs no folder: whatever is logged or saved, a hook does."""

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ensmix.core.errors import DivergedError
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.figures import headline
from ensmix.runtime.processes import from_lead
from ensmix.runtime.tuning import compiler_options
from ensmix.training.job import Job
from ensmix.training.trainer import PackedState, TrainState


class Hook:
    """Watches the loop. A state that it is given is valid only until the method returns."""

    def on_loss(self, loss: float) -> None:
        """Gets each step's loss, one step late."""

    def on_step(self, state: PackedState, step: int, seconds: float) -> None:
        """Runs after a step that does not end its epoch, `seconds` into that epoch."""

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        """Runs after an epoch. Its `figures` are a line of `metrics.jsonl`."""

    def should_stop(self) -> bool:
        return False

    def on_stop(self, state: PackedState, step: int, seconds: float) -> None:
        """Runs after the step at which some hook asked to stop."""


def run_epochs(
    job: Job, first: TrainState, hooks: Sequence[Hook] = (), seconds_into_epoch: float = 0
) -> TrainState:
    """Trains from the state `first` to the last step, or until a hook asks to stop.

    Without hooks nobody reads an epoch's figures, so they are not computed.
    """
    trainer, steps_per_epoch = job.setup.trainer, job.setup.sampler.steps_per_epoch
    state, step, losses = first.packed(), int(first.step), _LateLosses(hooks)
    epoch_began = time.monotonic() - seconds_into_epoch
    with contextlib.closing(job.batches(range(step, trainer.total_steps))) as batches:
        for examples in batches:
            state, loss = job.step(state, examples)
            step += 1
            losses.add(step, loss)
            if step % steps_per_epoch:
                for hook in hooks:
                    hook.on_step(state, step, time.monotonic() - epoch_began)
            else:
                losses.catch_up()
                state, figures = (
                    _end_epoch(job, state, step) if hooks else (_adapt(job, state, step), {})
                )
                if step == trainer.total_steps:
                    state = with_average_batch_stats(job, state)
                seconds = time.monotonic() - epoch_began
                figures = {
                    "epoch": step // steps_per_epoch,
                    "step": step,
                    "seconds": seconds,
                } | figures
                for hook in hooks:
                    hook.on_epoch(state, figures)
                epoch_began = time.monotonic()
            if any(hook.should_stop() for hook in hooks):
                losses.catch_up()
                for hook in hooks:
                    hook.on_stop(state, step, time.monotonic() - epoch_began)
                break
    return trainer.unpacked(state)


class _LateLosses:
    """Reads each loss one step late, so that the device never waits for the host."""

    def __init__(self, hooks: Sequence[Hook]) -> None:
        self._hooks = hooks
        self._unread: tuple[int, jax.Array] | None = None

    def add(self, step: int, loss: jax.Array) -> None:
        self.catch_up()
        self._unread = step, loss

    def catch_up(self) -> None:
        if self._unread is not None:
            (step, loss), self._unread = self._unread, None
            if not math.isfinite(value := np.asarray(loss).item()):
                raise _divergence_error(f"The loss became {value} at step {step}")
            for hook in self._hooks:
                hook.on_loss(value)


def _end_epoch(job: Job, state: PackedState, step: int) -> tuple[PackedState, dict[str, Any]]:
    """Validates, lets the augmentations adapt, and starts the training metrics afresh."""
    on_devices, afresh = job.epoch_summary(state)
    validation = job.validate(state) if _is_time_to_validate(job, step) else None
    summary = jax.device_get(on_devices)
    if not summary.is_finite:
        raise _divergence_error(f"The weights became NaN or infinite at step {step}")
    figures: dict[str, Any] = {
        "learning_rate": float(summary.learning_rate),
        "train": {name: float(value) for name, value in summary.train.items()},
    }
    if validation is not None:
        figures["validation"] = headline(_check_finite(validation, step))
    state = _adapt(job, state, step, validation)
    logged = job.setup.trainer.augmentation.summary(jax.device_get(state.augment))
    figures["augment"] = {k: np.asarray(v, np.float64).round(7).tolist() for k, v in logged.items()}
    return state.replace(**afresh), figures


def _adapt(
    job: Job, state: PackedState, step: int, whole: LabelledPredictions | None = None
) -> PackedState:
    """Shows each augmentation this epoch's part of the validation split.

    `whole` has the predictions for all of that split, if they have been made already.
    """
    setup = job.setup
    if whole is None and not setup.trainer.augmentation.needs_validation:
        return state
    labels = job.splits["validation"].labels
    if (parts := min(setup.experiment.train.adapt_parts, len(labels))) == 1:
        validation = whole or _check_finite(job.validate(state), step)
    else:
        turn = step // setup.sampler.steps_per_epoch % parts
        rows = np.sort(np.argsort(labels, kind="stable")[turn::parts])  # A share of every class.
        validation = whole.take(rows) if whole else _check_finite(job.validate(state, rows), step)
    old = jax.device_get(state.augment)
    new = setup.trainer.augmentation.adapt(old, validation)
    # NumPy's arithmetic likes to widen types, and the compiled step takes only its own.
    new = jax.tree.map(lambda new, old: np.asarray(new, old.dtype), new, old)
    # From the lead, so that a method which draws on the host stays the same in every process.
    return state.replace(augment=setup.devices.replicate(from_lead(new)))


def _is_time_to_validate(job: Job, step: int) -> bool:
    """A method that adapts to the whole validation split gives its figures for free."""
    experiment, trainer = job.setup.experiment, job.setup.trainer
    every = experiment.runtime.validate_every * job.setup.sampler.steps_per_epoch
    is_free = trainer.augmentation.needs_validation and experiment.train.adapt_parts == 1
    is_due = is_free or step % every == 0 or step == trainer.total_steps
    return is_due and "validation" in job.splits


def with_average_batch_stats(job: Job, state: PackedState) -> PackedState:
    """Recomputes the average's batch norm statistics, which cannot simply be averaged."""
    trainer, devices = job.setup.trainer, job.setup.devices
    if trainer.averaging is None or "batch_stats" not in trainer.abstract_state.variables:
        return state
    update = jax.jit(
        trainer.update_batch_stats,
        out_shardings=devices.replicated,
        donate_argnums=0,
        compiler_options=compiler_options(devices),
    )
    whole = trainer.unpacked(state)
    for step in range(trainer.averaging.batches):
        whole = jax.block_until_ready(update(whole, job.examples(step), np.int32(step)))
    return whole.packed()


def _check_finite(validation: LabelledPredictions, step: int) -> LabelledPredictions:
    if not np.isfinite(validation.probs).all():
        raise _divergence_error(f"The predictions became NaN at step {step}")
    return validation


def _divergence_error(what: str) -> DivergedError:
    return DivergedError(
        f"{what}, so training has stopped. Any checkpoint in the run's folder is from before "
        "that. Lower the rates under optimizer, and try again in another `workdir`."
    )
