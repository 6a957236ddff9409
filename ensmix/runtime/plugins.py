"""What can be known of this machine's devices without importing JAX."""

import importlib.util
import os
import shutil
import subprocess
import sys


def may_use_accelerator() -> bool:
    """Whether JAX has an accelerator's plugin, and has not been told to use the CPU."""
    jax = sys.modules.get("jax")
    platforms = jax.config.values["jax_platforms"] if jax else os.environ.get("JAX_PLATFORMS")
    if (platforms or "").partition(",")[0] == "cpu":
        return False
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def visible_gpus() -> list[str]:
    """A name for each GPU that JAX would use, which is the same only for the same card.

    Numbers would not do: under Slurm or in a container, different cards can each be number 0.
    """
    if not (may_use_accelerator() and shutil.which("nvidia-smi")):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    cards = {str(n): card for n, card in enumerate(listed.stdout.split()) if not listed.returncode}
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(cards))
    return [cards.get(name, name) for name in chosen.split(",") if cards and name]
