"""Readies this process for heavy work on its devices."""

import contextlib
import dataclasses
import os
from pathlib import Path

import jax
import platformdirs

from ensmix.runtime.devices import Devices
from ensmix.runtime.processes import several
from ensmix.runtime.tuning import keep_freed_memory

_MOST_BYTES = 2**30


def start_devices(
    count: int | None = None, *, deterministic: bool = False, preallocate: bool = True
) -> Devices:
    """Like `Devices.first`, after the settings that must be made before JAX starts.

    Without `preallocate`, JAX takes a GPU's memory as it needs it, and not three quarters at once.
    """
    if not preallocate:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    keep_freed_memory()
    _enable_compilation_cache()
    return dataclasses.replace(Devices.first(count), deterministic=deterministic)


def _enable_compilation_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has a folder already.

    Not for several processes: JAX needs them to share its cache, and they may not share a disk.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None or several():
        return
    folder = platformdirs.user_cache_path("ensmix") / "programs"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        trim(folder, _MOST_BYTES)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # By default JAX skips what compiles in under a second, which adds up on a small model.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def trim(folder: Path, most_bytes: int) -> None:
    """Deletes the files that were read longest ago. JAX's own limit does so at every write.

    On a GPU, JAX also keeps a subfolder of autotuning results there.
    """
    files = [(file.stat(), file) for file in folder.rglob("*") if file.is_file()]
    for status, file in sorted(files, key=lambda found: -found[0].st_atime):
        if (most_bytes := most_bytes - status.st_size) < 0:
            file.unlink(missing_ok=True)
