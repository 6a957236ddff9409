"""Eight CPU devices, strict broadcasting, only loopback, and none of the user's files."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

# Set before JAX is imported, and inherited by the processes that tests start.
os.environ.update(
    JAX_PLATFORMS="cpu",
    JAX_NUM_CPU_DEVICES="8",
    JAX_NUMPY_RANK_PROMOTION="raise",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_GCE_CHECK="true",
    no_proxy="127.0.0.1",
)
if "PYTEST_XDIST_WORKER" not in os.environ:
    # The workers share it. A size limit would make JAX reread the folder at each write.
    _compiled = tempfile.TemporaryDirectory(prefix="ensmix-tests-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _compiled.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
_USERS_DATA = os.environ.get("ENSMIX_DATA_DIR")

from hypothesis import settings

from tests.photo_files import fit_quickly, write_photos
from tests.tiny import train_tiny

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"A test tried to reach {host}."
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("ENSMIX_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def strict_dtypes():
    import jax

    with jax.numpy_dtype_promotion("strict"):
        yield


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run that tests may read, or copy and then change."""
    return train_tiny(tmp_path_factory.mktemp("tiny") / "run")


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A run of `fit`, beside its folder `photos`."""
    folder = tmp_path_factory.mktemp("fitted")
    photos = write_photos(folder / "photos", count=140)
    return fit_quickly(photos, folder / "run", {"data.dir": str(folder / "cache")})


@pytest.fixture
def copy(tiny_run, tmp_path):
    """The folder of a copy of `tiny_run`."""
    shutil.copytree(tiny_run.workdir, tmp_path / "copy")
    return Path("copy")


@pytest.fixture
def real_cifar10():
    folder = os.path.join(_USERS_DATA or "", "cifar-10-batches-bin")  # noqa: PTH118
    if not _USERS_DATA or not os.path.isdir(folder):  # noqa: PTH112
        pytest.skip("needs cifar-10-batches-bin in $ENSMIX_DATA_DIR")
    return _USERS_DATA
