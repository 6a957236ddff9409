"""Runs programs one after another against a deadline, and keeps each outcome as it comes."""

import collections
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ensmix.io.paths import write_whole

Figures = dict[str, Any]
ROOT = Path(__file__).parent.parent
_RESULTS = "results.json"
_GRACE_SECONDS = 10  # For a training run to save, after SIGTERM.


def last_json_line(log: str) -> Figures:
    return json.loads([line for line in log.splitlines() if line.startswith("{")][-1])


@dataclasses.dataclass(frozen=True)
class Trial:
    name: str
    command: Sequence[object]
    most_minutes: float
    """This limit leaves time for the others if the trial hangs."""
    figures: Callable[[str], Figures] = last_json_line
    """Reads the figures from what the trial printed, once it has succeeded."""
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Outcome:
    status: str = "not run"
    """After an attempt it is "done", or says what went wrong."""
    seconds: float = 0
    """It sums all attempts, since a training run goes on from where it was stopped."""
    figures: Figures = dataclasses.field(default_factory=dict)


def outcomes_in(folder: Path) -> dict[str, Outcome]:
    stored = json.loads(file.read_bytes()) if (file := folder / _RESULTS).exists() else {}
    return {name: Outcome(**fields) for name, fields in stored.items()}


def run_trials(trials: Sequence[Trial], folder: Path, deadline: float) -> Iterator[Outcome]:
    """Runs the trials that `folder` does not hold as done. The deadline is by `time.monotonic`."""
    outcomes = collections.defaultdict(Outcome, outcomes_in(folder))
    # One that failed before will probably fail again, so it waits for the rest.
    for trial in sorted(trials, key=lambda trial: outcomes[trial.name].status.startswith("failed")):
        earlier, started = outcomes[trial.name], time.monotonic()
        allowed = min(60 * trial.most_minutes, deadline - started - _GRACE_SECONDS)
        if earlier.status == "done" or allowed <= 0:
            continue
        print(f"{trial.name}: ", end="", file=sys.stderr, flush=True)
        outcome = Outcome("interrupted")
        try:
            outcome = attempt(trial, folder, allowed)
        finally:
            seconds = round(earlier.seconds + time.monotonic() - started, 1)
            outcomes[trial.name] = dataclasses.replace(outcome, seconds=seconds)
            stored = {name: vars(one) for name, one in outcomes.items()}
            write_whole(folder / _RESULTS, json.dumps(stored, indent=1).encode())
        print(f"{outcome.status} ({seconds:.0f} s)", file=sys.stderr)
        yield outcomes[trial.name]


def attempt(trial: Trial, folder: Path, seconds: float) -> Outcome:
    log = folder / "logs" / f"{trial.name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    try:
        with log.open("wb") as output, _started(trial, output) as process:
            has_failed = process.wait(seconds)
        printed = log.read_text("utf-8", "replace")
        if has_failed:
            last_line = printed.strip().rpartition("\n")[2]
            return Outcome(f"failed: {last_line.strip('= ')[:200]}")
        return Outcome("done", figures=trial.figures(printed))
    except subprocess.TimeoutExpired:
        return Outcome("out of time")
    except (OSError, ValueError, LookupError) as error:  # No such program, or no such figures.
        return Outcome(f"failed: {error!r}")


@contextlib.contextmanager
def _started(trial: Trial, output: Any) -> Iterator[subprocess.Popen]:
    """It ends with all its children, which would otherwise keep the accelerator's memory."""
    process = subprocess.Popen(
        [*map(str, trial.command)],
        cwd=ROOT,
        env=os.environ | {"PYTHONUNBUFFERED": "1", **trial.environment},
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(_GRACE_SECONDS)
