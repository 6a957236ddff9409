"""A JAX profiler trace of a few steps."""

import contextlib
from pathlib import Path

import jax

from ensmix.console import say

_WARM_UP_STEPS = 2


class Profiler(contextlib.AbstractContextManager):
    def __init__(self, folder: Path, steps: int) -> None:
        self._folder = folder
        self._steps = steps
        self._done = 0
        self._trace = contextlib.ExitStack()

    def step(self, _loss: float) -> None:
        self._done += 1
        if self._steps and self._done == _WARM_UP_STEPS:
            self._trace.callback(say, f"Wrote a profile into {self._folder}.")
            self._trace.enter_context(jax.profiler.trace(self._folder, create_perfetto_trace=True))
        elif self._done == _WARM_UP_STEPS + self._steps:
            self._trace.close()

    def __exit__(self, *_: object) -> None:
        self._trace.close()
