"""JAX's persistent cache of compiled programs, which spares a second start its compilation."""

import contextlib
import os

import jax
import platformdirs

from ensmix.runtime.processes import several

_MOST_BYTES = 2**30


def enable_compilation_cache() -> None:
    """Keeps programs in the user's cache folder, unless JAX has been given a folder already.

    Not for several processes: JAX needs them to share its cache, and they may not share a disk.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None or several():
        return
    folder = platformdirs.user_cache_path("ensmix") / "compiled"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
        # By default JAX skips what compiles in under a second, which adds up on a small model.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
