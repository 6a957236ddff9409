"""What can be known of this machine's devices without importing JAX."""

import importlib.util
import os
import sys


def may_use_accelerator() -> bool:
    """Whether JAX has an accelerator's plugin, and has not been told to use the CPU."""
    jax = sys.modules.get("jax")
    platforms = jax.config.values["jax_platforms"] if jax else os.environ.get("JAX_PLATFORMS")
    if (platforms or "").partition(",")[0] == "cpu":
        return False
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
