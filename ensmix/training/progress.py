"""What a person sees while a run trains: a bar, a line an epoch, and a warning if it is long."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any, Self

from rich import progress

from ensmix.config.experiment import Experiment
from ensmix.io.console import duration, logger, progress_bar
from ensmix.training.loop import Hook
from ensmix.training.setup import Setup, smaller_hint
from ensmix.training.trainer import PackedState

_DAY_SECONDS = 86400
_STEPS_TO_JUDGE = 5
_SECONDS_TO_JUDGE = 20
_MOST_LINES = 50
_BAR_SECONDS = 0.1


class Progress(Hook, contextlib.AbstractContextManager):
    def __init__(self, setup: Setup, first_step: int) -> None:
        self._experiment, self._epochs = setup.experiment, setup.experiment.train.epochs
        self._first, self._done, self._total = first_step, 0, setup.trainer.total_steps
        self._steps_to_do = self._total - first_step
        self._judged = False
        self._started = self._last = self._quiet_until = self._bar_is_stale_at = time.monotonic()
        self._fastest = float("inf")
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        text = progress.TextColumn("steps  {task.description}")
        columns = progress.BarColumn(), progress.MofNCompleteColumn(), text
        self._bar = self._stack.enter_context(progress_bar(*columns))
        self._task = self._bar.add_task("", total=self._total, completed=self._first)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def on_loss(self, loss: float) -> None:
        now = time.monotonic()
        self._done += 1
        self._fastest, self._last = min(self._fastest, now - self._last), now
        if now >= self._bar_is_stale_at:
            self._bar_is_stale_at = now + _BAR_SECONDS
            description = f"loss {loss:.3f}  {self._left()}"
            self._bar.update(
                self._task, completed=self._first + self._done, description=description
            )
        enough = self._done >= _STEPS_TO_JUDGE or now - self._started >= _SECONDS_TO_JUDGE
        if enough and not self._judged:
            self._judged = True
            if warning := long_run_warning(self._fastest * self._steps_to_do, self._experiment):
                logger.warning(warning)

    def on_epoch(self, state: PackedState, figures: Mapping[str, Any]) -> None:
        now = time.monotonic()
        # Hundreds of epochs of a few milliseconds would bury everything else.
        if (
            self._epochs > _MOST_LINES
            and figures["epoch"] < self._epochs
            and now < self._quiet_until
        ):
            return
        train, self._quiet_until = figures["train"], now + 1
        parts = [
            f"epoch {figures['epoch']:>{len(str(self._epochs))}}/{self._epochs}",
            f"loss {train['loss']:.3f}",
        ]
        if "validation" in figures:
            found = figures["validation"]["ensemble"]
            parts.append(f"validation accuracy {found['accuracy']:5.1%} ECE {found['ece']:5.1%}")
        else:
            parts.append(f"training accuracy {train['accuracy']:5.1%}")
        parts += [f"{key} {v:.2f}" for key, v in figures["augment"].items() if isinstance(v, float)]
        logger.info("  ".join([*parts, self._left()]))

    def _left(self) -> str:
        seconds_per_step = (time.monotonic() - self._started) / self._done
        return f"{duration(seconds_per_step * (self._steps_to_do - self._done))} left"


def long_run_warning(seconds: float, experiment: Experiment) -> str | None:
    if seconds <= _DAY_SECONDS:
        return None
    return (
        f"This run will take about {duration(seconds)} on this hardware. {smaller_hint(experiment)}"
    )
