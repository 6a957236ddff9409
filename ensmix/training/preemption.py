"""Turns SIGTERM into a stop that every process makes at the same step."""

import contextlib
import functools
import signal
import threading
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ensmix.runtime import processes
from ensmix.runtime.devices import Devices


class Preemption(contextlib.AbstractContextManager):
    """Outside this context there is nothing to save, and SIGTERM ends the process as usual."""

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

    def poll(self) -> bool:
        """Whether to stop. Processes vote, and read the result a call late so as not to wait."""
        if not processes.several():
            return self._signalled
        earlier, self._vote = self._vote, self._any(self._ballot(self._signalled))
        return bool(earlier)

    def has_come(self) -> bool:
        """Like `poll`, but up to date."""
        self.poll()
        return self.poll()

    def _note(self, *_: object) -> None:
        self._signalled = True
