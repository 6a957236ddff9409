"""The options that make a command one of several processes."""

import argparse
import contextlib
import io
import logging
import re
from collections.abc import Iterator

from ensmix.core.errors import InputError
from ensmix.io.console import logger


def add_distributed_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several processes", "Give each the same command.")
    group.add_argument(
        "--distributed", action="store_true", help="find the others through Slurm or the TPU VM"
    )
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or at process 0's address")
    group.add_argument("--num-processes", type=int, metavar="N", help="with --coordinator")
    group.add_argument("--process-id", type=int, metavar="I", help="with --coordinator; from 0")


@contextlib.contextmanager
def join_processes(arguments: argparse.Namespace) -> Iterator[None]:
    """Joins the other processes, if the options ask. Only process 0 then prints its output."""
    given = [vars(arguments).get(key) for key in ("coordinator", "num_processes", "process_id")]
    if given != [None] * 3:
        _check(*given)
    elif not vars(arguments).get("distributed"):
        yield
        return
    from ensmix.runtime import processes
    from ensmix.runtime.devices import requested_devices

    processes.join(*given)
    requested_devices()  # Or the next line to need JAX would fail with a traceback.
    with contextlib.ExitStack() as stack:
        stack.enter_context(processes.explaining_a_lost_process())
        if not processes.is_lead():
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.callback(logger.setLevel, logger.level)  # Each prints its own last error.
            logger.setLevel(logging.CRITICAL)
        yield


def _check(coordinator: str | None, count: int | None, index: int | None) -> None:
    if coordinator is None or count is None or index is None:
        raise InputError("Give --coordinator, --num-processes and --process-id together.")
    if not re.fullmatch(r"[^/]+:\d{1,5}", coordinator):
        raise InputError(f"--coordinator is {coordinator}. Give HOST:PORT, such as node1:8476.")
    if not 0 <= index < count:
        raise InputError(f"--process-id is {index}, of {count} processes. Number them from 0.")
