"""What can be known of this machine's devices without importing JAX."""

import importlib.util


def has_accelerator_plugin() -> bool:
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
