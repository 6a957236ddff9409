"""What a person sees while a run trains: a bar, a line an epoch, and a warning if it is long."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any, Self

from rich import progress

from ensmix.config.experiment import Experiment
from ensmix.io.console import console, duration, say

_DAY_SECONDS = 86400
_STEPS_TO_JUDGE = 5
_SECONDS_TO_JUDGE = 20
_MOST_LINES = 50
_BAR_SECONDS = 0.1


class Progress(contextlib.AbstractContextManager):
    def __init__(self, experiment: Experiment, *, first_step: int, total_steps: int) -> None:
        self._steps_to_do = total_steps - first_step
        self._epochs = experiment.train.epochs
        self._experiment = experiment
        self._first, self._done = first_step, 0
        self._judged = False
        self._started = self._last = self._quiet_until = self._bar_is_stale_at = time.monotonic()
        self._fastest = float("inf")
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("steps  {task.description}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=total_steps, completed=first_step)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def step(self, loss: float) -> None:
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
                say(warning)

    def epoch(self, record: Mapping[str, Any]) -> None:
        now = time.monotonic()
        # Hundreds of epochs of a few milliseconds would bury everything else.
        if (
            self._epochs > _MOST_LINES
            and record["epoch"] < self._epochs
            and now < self._quiet_until
        ):
            return
        train, self._quiet_until = record["train"], now + 1
        parts = [
            f"epoch {record['epoch']:>{len(str(self._epochs))}}/{self._epochs}",
            f"loss {train['loss']:.3f}",
        ]
        if "validation" in record:
            figures = record["validation"]["ensemble"]
            parts.append(
                f"validation accuracy {figures['accuracy']:5.1%} ECE {figures['ece']:5.1%}"
            )
        else:
            parts.append(f"training accuracy {train['accuracy']:5.1%}")
        parts += [f"{key} {v:.2f}" for key, v in record["augment"].items() if isinstance(v, float)]
        say("  ".join([*parts, self._left()]))

    def _left(self) -> str:
        seconds_per_step = (time.monotonic() - self._started) / self._done
        return f"{duration(seconds_per_step * (self._steps_to_do - self._done))} left"


def long_run_warning(seconds: float, experiment: Experiment) -> str | None:
    if seconds <= _DAY_SECONDS:
        return None
    return (
        f"This run will take about {duration(seconds)} on this hardware. {smaller_hint(experiment)}"
    )


def smaller_hint(experiment: Experiment) -> str:
    if experiment.scale == "fit":
        return "A smaller --size needs less of both time and memory."
    if experiment.scale != "paper":
        return "A narrower network needs less of both time and memory."
    name = experiment.name
    return f"The cpu scale ({name}:cpu) runs the same method on a small network in minutes."
