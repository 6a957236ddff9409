"""An experiment that trains in a moment, and what tests need to compare its runs."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

import ensmix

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


def python(*arguments, **options):
    """A fresh interpreter that can import this checkout."""
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_same_run(actual, expected, tolerance=0):
    """The same weights, statistics and gates."""
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=tolerance),
        actual.model.variables,
        expected.model.variables,
    )
    for key in ("epoch", "step", "augment"):
        assert [r[key] for r in actual.history] == [r[key] for r in expected.history]
