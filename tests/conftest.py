"""Eight CPU devices, strict broadcasting, only loopback, and none of the user's files."""

import gc
import importlib.metadata
import os
import shutil
import socket
import tempfile
from pathlib import Path
from unittest import mock

import pytest

# Set before JAX is imported, and inherited by the processes that tests start.
os.environ.update(
    JAX_PLATFORMS="cpu",
    JAX_NUM_CPU_DEVICES="8",
    JAX_NUMPY_RANK_PROMOTION="raise",
    OMP_NUM_THREADS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    NO_GCE_CHECK="true",
    no_proxy="127.0.0.1",
)
if "PYTEST_XDIST_WORKER" not in os.environ:
    # The workers share it.
    _compiled = tempfile.TemporaryDirectory(prefix="ensmix-tests-")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _compiled.name)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
if os.environ.get("JAX_DISABLE_MOST_OPTIMIZATIONS"):
    os.environ["XLA_FLAGS"] = "--xla_cpu_parallel_codegen_split_count=1"
    if importlib.metadata.version("jaxlib").startswith("0.10."):
        os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"  # It compiles faster.
_USERS_DATA = os.environ.get("ENSMIX_DATA_DIR")
gc.set_threshold(100_000)  # As the command does.

from hypothesis import settings

from tests.dinov2_files import write_dinov2
from tests.photo_files import fit_frozen, fit_quickly, write_photos
from tests.tiny import built_once, train_tiny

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


@pytest.fixture(autouse=True)
def _blank_plots(request, monkeypatch):
    """Laying out a figure takes longer than a tiny run. A test that reads one is marked `draws`."""
    if not any(map(request.node.get_closest_marker, ("draws", "slow"))):
        monkeypatch.setattr("ensmix.report.plots.style.render", lambda *_: b"")
        monkeypatch.setattr(
            "ensmix.studies.output.render_plot", lambda *_: {"svg": b"", "pdf": b""}
        )


@pytest.fixture(autouse=True, scope="session")
def _work_done_once():
    """Many tests train the same tiny experiment. They share its traces."""
    from ensmix.training import setup

    trainers, build_trainer = {}, setup.build_trainer

    def same_trainer(experiment, data, devices):
        trainer, sampler = build_trainer(experiment, data, devices)
        for name in ("init", "packed_step", "epoch_summary"):
            object.__setattr__(trainer, name, getattr(trainer, name))  # JAX goes by its identity.
        classes = map(type, (trainer.objective, *trainer.augmentation.parts))  # A test edits some.
        return trainers.setdefault((repr(trainer), devices, *classes), trainer), sampler

    with mock.patch.object(setup, "build_trainer", same_trainer):
        yield


@pytest.fixture(autouse=True, scope="session")
def _the_same_on_every_processor():
    with mock.patch("ensmix.io.machine.has_bfloat16", return_value=False):
        yield


@pytest.fixture
def strict_dtypes():
    import jax

    with jax.numpy_dtype_promotion("strict"):
        yield


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run that tests may read, or copy and then change."""
    return built_once(tmp_path_factory, "tiny", lambda folder: train_tiny(folder / "run"))


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A run of `fit`, beside its folder `photos`."""

    def build(folder):
        photos = write_photos(folder / "photos", count=140)
        fit_quickly(photos, folder / "run", {"data.dir": str(folder / "cache")})

    return built_once(tmp_path_factory, "fitted", build)


@pytest.fixture(scope="session")
def frozen(tmp_path_factory):
    """A run of `fit` with its default recipe, beside its folders `photos` and `dinov2`."""

    def build(folder):
        write_dinov2(folder / "dinov2")
        photos = write_photos(folder / "photos", "abc", count=60)
        for n in range(20):
            shutil.copy(photos / f"a/{n}.png", photos / f"a/{n} copy.png")
        fit_frozen(folder, folder / "run", max_error=0.3)

    return built_once(tmp_path_factory, "frozen", build)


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
