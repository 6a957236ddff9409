"""`make test-compile`, which installs the compiler for NVIDIA's GPUs and puts it on the paths."""

import importlib.util
import os

import pytest

os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_COMPILATION_CACHE="false")


def pytest_sessionstart():
    if importlib.util.find_spec("jax_plugins") is None:
        pytest.exit("JAX has no CUDA plugin, so nothing was compiled. Run `make test-compile`.", 1)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("These programs were compiled for H100s. None of them was run.")
