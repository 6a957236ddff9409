"""Queries and settings of this machine that do not need JAX to be imported."""

import ctypes
import functools
import importlib.util
import os
import platform
import shutil
import subprocess
import sys

from ensmix.io.machine import free_host_bytes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_OLD_GLIBC_THRESHOLD, _LARGEST_THRESHOLD = 2**25, 2**31 - 1
_ROOM_BYTES, _WALL_BYTES = 2**30, 2**26
_COPIES = 12


def may_use_accelerator() -> bool:
    """Returns whether JAX has an accelerator's plugin, and has not been told to use the CPU."""
    jax = sys.modules.get("jax")
    platforms = jax.config.values["jax_platforms"] if jax else os.environ.get("JAX_PLATFORMS")
    if (platforms or "").partition(",")[0] == "cpu":
        return False
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def visible_gpus() -> list[str]:
    """Returns a name for each GPU that JAX would use, which is the same only for the same card.

    Numbers would not do: under Slurm or in a container, different cards can each be number 0.
    """
    if not (may_use_accelerator() and shutil.which("nvidia-smi")):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    cards = {str(n): card for n, card in enumerate(listed.stdout.split()) if not listed.returncode}
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(cards))
    return [cards.get(name, name) for name in chosen.split(",") if cards and name]


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from handing freed memory back to the system, for the rest of the process.

    XLA allocates a step's temporaries afresh each time, and would fault every page in again.
    This works only before JAX starts its threads, so it goes by whether JAX may find an
    accelerator. `_M_ARENA_MAX` is there because only the main arena can hold blocks over 64 MB.

    An aligned block does not fit the hole that the last one left, so some ten of them pile up
    before one is used again. A block is therefore kept only if `_COPIES` of it would fit.
    """
    if platform.libc_ver()[0] == "glibc" and not may_use_accelerator():
        libc, largest = ctypes.CDLL(None), min(free_host_bytes() // _COPIES, _LARGEST_THRESHOLD)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MMAP_THRESHOLD, _OLD_GLIBC_THRESHOLD)  # In case the next is refused.
        libc.mallopt(_M_MMAP_THRESHOLD, largest)
        _leave_room_for_small_blocks(libc, min(_ROOM_BYTES, largest * 3 // 4))


def _leave_room_for_small_blocks(libc: ctypes.CDLL, size: int) -> None:
    """Frees a stretch of the heap for small blocks.

    Otherwise they would settle where a step's one large block was, and the next step would need
    new pages. The room takes no memory until it is used.
    """
    libc.malloc.restype = ctypes.c_void_p
    room, _wall = libc.malloc(size), libc.malloc(_WALL_BYTES)
    libc.free(ctypes.c_void_p(room))
