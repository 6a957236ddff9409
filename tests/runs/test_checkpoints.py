import contextlib
import errno
import os
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from ensmix import InputError
from ensmix.runs import checkpoints
from ensmix.runtime.memory import explaining_exhaustion
from tests.tiny import python

TREE = {"w": np.arange(3.0)}

# A limit on the size of files stands in for a full disk.
FILLS_THE_DISK = """
import pathlib, resource, numpy as np, jax.numpy as jnp, ensmix
from ensmix.runs.checkpoints import CheckpointWriter
big = jnp.asarray(np.random.rand(100_000))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    with CheckpointWriter(pathlib.Path("saved")) as writer:
        writer.save(2, {"w": big})
except ensmix.InputError as error:
    print(error)
"""


def test_a_full_disk_is_named_and_the_earlier_checkpoint_stays():
    folder, tree = Path("saved"), {"w": jnp.arange(3.0), "empty": jnp.zeros((0, 2))}
    with checkpoints.CheckpointWriter(folder) as writer:
        writer.save(1, tree)

    output, errors = python("-c", FILLS_THE_DISK).communicate(timeout=120)
    assert output.startswith("Cannot write to saved: File too large.")
    assert "Traceback" not in errors
    assert checkpoints.latest_step(folder) == 1
    restored = checkpoints.restore(folder, 1, tree)
    np.testing.assert_array_equal(restored["w"], [0, 1, 2])
    assert restored["empty"].shape == (0, 2)


def saved(folder, *steps):
    with checkpoints.CheckpointWriter(folder := Path(folder)) as writer:
        for step in steps:
            writer.save(step, TREE)
    return folder


def test_a_full_disk_is_not_called_a_lack_of_memory(monkeypatch):
    def full(*_, **__):
        raise ValueError(f"RESOURCE_EXHAUSTED: Failed to write [os_error_code='{errno.ENOSPC}']")

    monkeypatch.setattr("orbax.checkpoint.CheckpointManager.save", full)
    with pytest.raises(InputError, match="saved: No space left"), explaining_exhaustion():
        saved("saved", 1)


@pytest.mark.parametrize("name", ["a [2024]", "b**?", "c\\d", os.fsdecode(b"caf\xe9")])
def test_any_path_is_written_in_the_usual_way(name):
    folder = saved(name, 1)
    np.testing.assert_array_equal(checkpoints.restore_newest(folder, TREE)["w"], [0, 1, 2])
    assert (folder / "1/default/manifest.ocdbt").exists()
    assert [*Path().iterdir()] == [folder]


def test_what_the_first_release_wrote_under_brackets_is_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_plainly_named", lambda f: contextlib.nullcontext(f.absolute()))
        folder = saved("a [2024]", 1)
    assert not (folder / "1/default/manifest.ocdbt").exists()
    np.testing.assert_array_equal(checkpoints.restore(folder, 1, TREE)["w"], [0, 1, 2])


def test_a_newer_format_is_refused_and_not_removed_as_damaged(monkeypatch):
    saved("saved", 1)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", 3)
        folder = saved("saved", 2)
    with pytest.raises(InputError, match=r"saved/2 has format 3.*Upgrade"):
        checkpoints.restore_newest(folder, TREE)
    assert checkpoints.latest_step(folder) == 2
