"""An experiment that trains in a moment, and what tests need to compare its runs."""

import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import filelock
import jax
import numpy as np

import ensmix
from ensmix.training.progress import Progress

ROOT = Path(__file__).parent.parent
TINY = {
    "network.widths": (4,),
    "ensemble.size": 2,
    "data.train_size": 200,
    "train.epochs": 4,
    "train.batch_size": 32,
    "runtime.devices": 1,
    "runtime.checkpoint_seconds": 0,
}


def tiny_config(changes=None):
    return ensmix.load_config("digits_camixup", TINY | (changes or {}))


def train_tiny(workdir, changes=None):
    return ensmix.train(tiny_config(changes), workdir)


def tiny_arguments(workdir, changes=None):
    flags = [f"--config.{key}={value}" for key, value in (TINY | (changes or {})).items()]
    return ["--config", "digits_camixup", "--workdir", str(workdir), *flags]


def python(*arguments, env=None, **options):
    """A fresh interpreter that can import this checkout."""
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0, timeout=200):
    """Its standard output and error."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert status is None or process.returncode == status, errors
    return output, errors


def await_epochs(workdir, count, process):
    history, deadline = Path(workdir, "metrics.jsonl"), time.monotonic() + 200
    while not history.exists() or history.read_text().count("\n") < count:
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def stopping_at(step, how=None):
    """SIGTERM comes when the loss of `step` is read: at the next step, or the end of its epoch."""
    counted, show = itertools.count(1), Progress.on_loss

    def show_then_stop(*arguments):
        show(*arguments)
        if next(counted) == step:
            how() if how else signal.raise_signal(signal.SIGTERM)

    return mock.patch.object(Progress, "on_loss", show_then_stop)


def assert_same_run(actual, expected, tolerance=0):
    """The same weights, statistics and gates."""
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=tolerance),
        actual.model.variables,
        expected.model.variables,
    )
    for key in ("epoch", "step", "augment"):
        assert [r[key] for r in actual.history] == [r[key] for r in expected.history]


def with_a_tensorflow():
    """An environment in which importing TensorFlow would succeed, and so would show."""
    Path("stand-ins/tensorflow").mkdir(parents=True)
    Path("stand-ins/tensorflow/__init__.py").write_text("open('tensorflow was imported', 'w')")
    return {"PYTHONPATH": os.pathsep.join([str(ROOT), str(Path("stand-ins").absolute())])}


def built_once(tmp_path_factory, name, build):
    """The run in a folder that all workers share. The first to need it calls `build(folder)`."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / name
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "run/results.json").exists():
            build(folder)
    return ensmix.Run(folder / "run")
