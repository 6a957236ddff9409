"""Checkpoints, through Orbax.

A checkpoint is a flat dictionary from each array's path in the train state to the array. So the
weights can be read alone, and nothing in it depends on the classes that held it.
"""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import jax
import orbax.checkpoint as ocp

from ensmix.errors import InputError, cannot_write
from ensmix.types import PyTree

FORMAT = 1
_KEPT = 2


class CheckpointWriter(contextlib.AbstractContextManager):
    """Saves in the background. A checkpoint gets its name only once it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(max_to_keep=_KEPT, cleanup_tmp_directories=True)
        with self._reporting_failure():
            self._manager = ocp.CheckpointManager(folder.absolute(), options=options)
        # Orbax logs a traceback from each thread that a failure reaches. It is reported once, here.
        logging.getLogger("absl").addFilter(self._is_news)

    def save(self, step: int, tree: PyTree) -> None:
        with self._reporting_failure():
            arguments = ocp.args.PyTreeSave(_by_path(tree))
            self._manager.save(step, args=arguments, custom_metadata={"format": FORMAT})

    def __exit__(self, *_: object) -> None:
        try:
            with self._reporting_failure():
                self._manager.close()
        finally:
            logging.getLogger("absl").removeFilter(self._is_news)

    def _is_news(self, record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR or "orbax" not in record.pathname

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise cannot_write(self._folder, _first_clause(error)) from error


def latest_step(folder: Path) -> int | None:
    """The step of the newest whole checkpoint."""
    steps = ocp.utils.checkpoint_steps(folder.absolute()) if folder.is_dir() else []
    return max(steps, default=None)


def restore(folder: Path, step: int, like: PyTree, sharding: jax.sharding.Sharding) -> PyTree:
    """The arrays that `like` names, placed by `sharding`, whichever devices saved them."""
    wanted = {
        path: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding)
        for path, leaf in _by_path(like).items()
    }
    placement = ocp.checkpoint_utils.construct_restore_args(wanted)
    arguments = ocp.args.PyTreeRestore(wanted, placement, partial_restore=True)
    try:
        with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as reader:
            arrays = reader.restore(folder.absolute() / str(step) / "default", args=arguments)
    except Exception as error:  # Orbax wraps what a damaged file raises in a bare Exception.
        raise InputError(
            f"Cannot read the checkpoint {folder / str(step)}: {_first_clause(error)}. "
            "Restore it from a copy, or delete it to fall back on an earlier one."
        ) from error
    if missing := [path for path in wanted if not isinstance(arrays.get(path), jax.Array)]:
        raise InputError(
            f"The checkpoint {folder / str(step)} has no {missing[0]}. Use the same code for your "
            "own components as the run did, and the package versions in its config.json."
        )

    def restored(path: jax.tree_util.KeyPath, leaf: PyTree) -> jax.Array:
        if leaf.size == 0:
            return jax.numpy.zeros(leaf.shape, leaf.dtype, device=sharding)
        return arrays[_name(path)]

    return jax.tree.map_with_path(restored, like)


def _by_path(tree: PyTree) -> dict[str, PyTree]:
    # Orbax refuses arrays of size zero.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _first_clause(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(" [source locations")[0]
