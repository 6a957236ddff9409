"""Checkpoints, through Orbax.

A checkpoint is a flat dictionary from each array's path in the train state to the array. So the
weights can be read alone, and nothing in it depends on the classes or the devices that held it.
The state is replicated, so the lead process reads and writes it alone.
"""

import contextlib
import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from ensmix.core.errors import InputError, cannot_write, newer_format
from ensmix.core.types import PyTree
from ensmix.io.console import logger
from ensmix.io.paths import absolute, in_bucket, remove_tree
from ensmix.runtime.processes import on_lead
from ensmix.stored.names import FORMAT

_KEPT = 2
_PAUSE_SECONDS = 1
_ALONE = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
_ODD_IN_A_PATH = re.compile(r"[*?[\\\ud800-\udfff]")  # The last are bytes that are not UTF-8.


class _DamagedError(InputError):
    pass


class CheckpointWriter(contextlib.AbstractContextManager):
    """Saves in the background. A checkpoint counts only once it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(
            preservation_policy=ocp.checkpoint_managers.LatestN(_KEPT),
            cleanup_tmp_directories=True,
            create=False,
            multiprocessing_options=_ALONE,
        )
        with self._reporting_failure(), contextlib.ExitStack() as held:
            folder.mkdir(parents=True, exist_ok=True)
            self._manager = ocp.CheckpointManager(
                held.enter_context(_plainly_named(folder)), options=options
            )
            self._held = held.pop_all()
        # Orbax logs a traceback from each thread that a failure reaches. It is reported once, here.
        logging.getLogger("absl").addFilter(self._should_log)

    def save(self, step: int, *trees: PyTree) -> None:
        arrays = {path: leaf for tree in trees for path, leaf in _by_path(tree).items()}
        arguments = ocp.args.PyTreeSave(jax.device_get(arrays))
        with self._reporting_failure():
            self._manager.save(step, args=arguments, custom_metadata={"format": FORMAT})

    def __exit__(self, *_: object) -> None:
        """Waits until the last checkpoint is whole."""
        try:
            with self._held, self._reporting_failure():
                self._manager.close()
        finally:
            logging.getLogger("absl").removeFilter(self._should_log)

    def _should_log(self, record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR or "orbax" not in record.pathname

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise cannot_write(self._folder, _reason(error)) from error


@on_lead
def latest_step(folder: Path) -> int | None:
    """Returns the step of the newest whole checkpoint."""
    return max(_steps(folder), default=None)


@on_lead
def check_newest(folder: Path) -> None:
    """Refuses a newest checkpoint that cannot be read, whichever model it holds."""
    if steps := _steps(folder):
        _read_arrays(folder / str(max(steps)), ocp.args.PyTreeRestore())


def restore(folder: Path, step: int, like: PyTree) -> PyTree:
    """Reads the arrays that `like` names, onto the host."""
    return _fill_tree(like, _read(folder, step, _by_path(like)))


def restore_newest(folder: Path, like: PyTree) -> PyTree | None:
    """Reads the newest checkpoint that can be read, and removes any damaged ones after it."""
    arrays = _read_newest(folder, _by_path(like))
    return None if arrays is None else _fill_tree(like, arrays)


@on_lead
def _read(folder: Path, step: int, wanted: Mapping[str, PyTree]) -> dict[str, np.ndarray]:
    as_numpy = dict.fromkeys(wanted, ocp.RestoreArgs(restore_type=np.ndarray))
    arguments = ocp.args.PyTreeRestore(dict.fromkeys(wanted, 0), as_numpy, partial_restore=True)
    arrays = _read_arrays(folder / str(step), arguments)
    for path, leaf in wanted.items():
        if not isinstance(arrays.get(path), np.ndarray) or arrays[path].shape != leaf.shape:
            raise InputError(
                f"The checkpoint {folder / str(step)} has no {path} of shape {leaf.shape}. Restore "
                "the run's config.json if it was edited. Use the package versions that it names, "
                "and the same code for your own components as the run did."
            )
    return {path: arrays[path] for path in wanted}


def _read_arrays(checkpoint: Path, arguments: ocp.args.PyTreeRestore) -> dict[str, np.ndarray]:
    _check_format(checkpoint)
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=_ALONE)
    try:
        with (
            _arrays_in(checkpoint) as place,
            ocp.Checkpointer(handler, multiprocessing_options=_ALONE) as reader,
        ):
            return reader.restore(place, args=arguments)
    except Exception as error:  # Orbax wraps what a damaged file raises in a bare Exception.
        raise _DamagedError(
            f"Cannot read the checkpoint {checkpoint}: {_reason(error)}. "
            "Restore it from a copy, or delete it and the run's results.json to train again."
        ) from error


@on_lead
def _read_newest(folder: Path, wanted: Mapping[str, PyTree]) -> dict[str, np.ndarray] | None:
    damaged: dict[int, InputError] = {}
    for step in sorted(_steps(folder), reverse=True):
        try:
            restored = _read_with_retry(folder, step, wanted)
        except _DamagedError as error:
            damaged[step] = error
            continue
        for later in damaged:
            logger.info(
                f"The checkpoint {folder / str(later)} is damaged. Using the one before it."
            )
            remove_tree(folder / str(later))
        return restored
    if damaged:
        raise damaged[max(damaged)]
    return None


def _read_with_retry(
    folder: Path, step: int, wanted: Mapping[str, PyTree]
) -> dict[str, np.ndarray]:
    """Retries once, so that a hiccup of a network disk does not cost a good checkpoint."""
    with contextlib.suppress(_DamagedError):
        return _read(folder, step, wanted)
    time.sleep(_PAUSE_SECONDS)
    return _read(folder, step, wanted)


def _check_format(checkpoint: Path) -> None:
    try:
        metadata = json.loads((checkpoint / "_CHECKPOINT_METADATA").read_bytes())
        version = int(metadata["custom_metadata"]["format"])
    except Exception:  # Reading its arrays will show whether it is damaged.
        return
    if version > FORMAT:
        raise newer_format(checkpoint, version, FORMAT)


@contextlib.contextmanager
def _plainly_named(folder: Path) -> Iterator[Path]:
    """Yields the folder, or a link to it if Orbax would glob or otherwise misread its path."""
    if in_bucket(folder) or not _ODD_IN_A_PATH.search(folder.absolute().as_posix()):
        yield absolute(folder)
    else:
        with _links({"linked": folder}) as links:
            yield links / "linked"


def _arrays_in(checkpoint: Path) -> contextlib.AbstractContextManager[Path]:
    """Finds a checkpoint's arrays, even if it has only the inner of Orbax's two indexes."""
    item = checkpoint / "default"
    if in_bucket(item) or (item / "manifest.ocdbt").exists():
        return _plainly_named(item)
    return _links({path.name: path for path in (item / "_METADATA", *item.glob("ocdbt.*/*"))})


@contextlib.contextmanager
def _links(targets: Mapping[str, Path]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ensmix-") as folder:
        for name, target in targets.items():
            Path(folder, name).symlink_to(target.absolute())
        yield Path(folder)


def _fill_tree(like: PyTree, arrays: Mapping[str, np.ndarray]) -> PyTree:
    def restored(path: jax.tree_util.KeyPath, leaf: PyTree) -> np.ndarray:
        return arrays[_name(path)] if leaf.size else np.zeros(leaf.shape, leaf.dtype)

    return jax.tree.map_with_path(restored, like)


def _steps(folder: Path) -> list[int]:
    return ocp.path.step.checkpoint_steps(absolute(folder)) if folder.is_dir() else []


def _by_path(tree: PyTree) -> dict[str, PyTree]:
    # Orbax refuses arrays of size zero.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _reason(error: Exception) -> str:
    if code := re.search(r"os_error_code='(\d+)'", str(error)):  # As TensorStore gives it.
        return os.strerror(int(code[1]))
    return getattr(error, "strerror", None) or re.split(r"\n| \[source locations", str(error))[0]
