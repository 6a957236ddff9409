"""Several processes that run one program, through `jax.distributed`.

Only process 0, the lead, touches a run's folder. The others learn from it what it read, so they
all decide alike, and they need no shared file system.
"""

import contextlib
import functools
import pickle
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from ensmix.core.errors import InputError, LostProcessError
from ensmix.runtime.host import visible_gpus

P = ParamSpec("P")
T = TypeVar("T")

_HEARTBEAT_SECONDS = 60  # After this long without word of one process, JAX ends the others.
_SHUTDOWN_SECONDS = 30  # How long a process that has failed waits for the others to end.
_VISIBLE_GPUS = "jax_cuda_visible_devices"  # JAX_LOCAL_DEVICE_IDS sets it too.
_LEAST_MESSAGE_BYTES = 2**16
_LOST_PEER = re.compile(r"gloo|nccl|coordination service|UNAVAILABLE", re.IGNORECASE)
_alone = threading.local()


def join(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Waits for the other processes. Without a coordinator, JAX asks Slurm or the TPU VM."""
    # `Preemption` handles SIGTERM, in the same way as for a single process.
    jax.config.update("jax_enable_preemption_service", False)
    on_loopback = coordinator is not None and coordinator.startswith(("127.", "localhost:"))
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            cluster_detection_method=None if coordinator is None else "deactivate",
            coordinator_bind_address=coordinator if on_loopback else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
            shutdown_timeout_seconds=_SHUTDOWN_SECONDS,
        )
    except ValueError as error:
        raise InputError(
            f"JAX found no cluster ({error}) Start the processes with srun or on a TPU VM, "
            "or give --coordinator, --num-processes and --process-id."
        ) from error
    if coordinator is not None and count is not None and index is not None:
        _share_out_gpus(count, index)


def _share_out_gpus(count: int, index: int) -> None:
    """Divides GPUs equally among the processes that see them. JAX would give each process all."""
    from jax._src.distributed import global_state  # JAX's public exchanges would claim the GPUs.

    store: Any = global_state.client
    gpus = visible_gpus() if jax.config.values[_VISIBLE_GPUS] == "all" else []
    store.key_value_set(f"ensmix/gpus/{index}", repr(gpus))
    wait_ms = 1000 * _HEARTBEAT_SECONDS
    seen = [store.blocking_key_value_get(f"ensmix/gpus/{n}", wait_ms) for n in range(count)]
    alike = [n for n in range(count) if seen[n] == repr(gpus)]
    if not gpus or len(alike) == 1:
        return
    if len(gpus) < len(alike):
        raise InputError(
            f"{len(alike)} processes see the same GPUs, and there are only {len(gpus)}. Start "
            "fewer on this host."
        )
    share = len(gpus) // len(alike)
    first = share * alike.index(index)
    jax.config.update(_VISIBLE_GPUS, ",".join(map(str, range(first, first + share))))


def is_multiprocess() -> bool:
    """Unlike `jax.process_count`, this does not start JAX's backend in a plain run."""
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_lead() -> bool:
    return not is_multiprocess() or jax.process_index() == 0


def on_lead(function: Callable[P, T]) -> Callable[P, T]:
    """Makes only the lead run `function`. All call it, and get its result or its `InputError`."""

    @functools.wraps(function)
    def shared(*args: P.args, **kwargs: P.kwargs) -> T:
        if not is_multiprocess() or getattr(_alone, "working", False):
            return function(*args, **kwargs)
        result: Any = None
        failure = None
        if is_lead():
            try:
                with alone():
                    result = function(*args, **kwargs)
            except InputError as error:
                failure = str(error)
        result, failure = from_lead((result, failure))
        if failure is not None:
            raise InputError(failure)
        return result

    return shared


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Marks code that only the lead reaches, where `on_lead` functions broadcast nothing."""
    was_alone, _alone.working = getattr(_alone, "working", False), True
    try:
        yield
    finally:
        _alone.working = was_alone


def from_lead(value: T) -> T:
    """Returns the lead's `value`, in every process."""
    if not is_multiprocess():
        return value
    content = pickle.dumps(value) if is_lead() else b""
    # Padded to a power of two, since each length compiles.
    doublings = (max(len(content), _LEAST_MESSAGE_BYTES) - 1).bit_length()
    length = 2 ** int(multihost_utils.broadcast_one_to_all(np.int32(doublings)))
    words = np.frombuffer(content.ljust(length, b"\0"), np.uint32)
    return pickle.loads(multihost_utils.broadcast_one_to_all(words).tobytes())


def check_same_everywhere(what: str, value: object) -> None:
    """Stops every process if any has another `value` than the lead."""
    if is_multiprocess():
        differs = multihost_utils.process_allgather(np.bool_(from_lead(value) != value))
        if differs.any():
            raise InputError(
                f"Process {differs.argmax()} has {what} than process 0. Give them all the same."
            )


@contextlib.contextmanager
def all_or_none() -> Iterator[None]:
    """Wraps work that each process does by itself. If it fails in one, it fails in all."""
    try:
        yield
    except Exception:
        _gather_flags(True)
        raise
    if (failed := _gather_flags(False)).any():
        raise InputError(f"Process {failed.argmax()} could not read its data. Its log says why.")


def any_process(here: bool) -> bool:
    """Returns whether `here` is true in any process."""
    return bool(_gather_flags(here).any())


def _gather_flags(here: bool) -> np.ndarray:
    return (
        multihost_utils.process_allgather(np.bool_(here)) if is_multiprocess() else np.array(here)
    )


@contextlib.contextmanager
def explaining_a_lost_process() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if isinstance(error, InputError) or not (
            is_multiprocess() and _LOST_PEER.search(str(error))
        ):
            raise
        raise LostProcessError(
            "Another process of this run has stopped; its own log may say why. Start them all "
            "again, and the run resumes from its last checkpoint. "
            f"JAX said: {str(error).splitlines()[0][:300]}"
        ) from error
