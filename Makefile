PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

H100 := $(CURDIR)/build/h100
FOR_H100S := PYTHONPATH="$(H100)" PATH="$(H100)/nvidia/cu13/bin:$$PATH" JAX_PLATFORMS=cpu \
	XLA_FLAGS="--xla_gpu_cuda_data_dir=build/h100/nvidia/cu13"
NEWEST_TESTS ?= tests/augment/test_augmix.py::test_each_operation_matches_pillow \
	tests/layers/test_batch_norm.py \
	tests/runtime/test_processes.py::test_processes_that_see_the_same_gpus_share_them_out \
	tests/test_docs.py::test_your_own_network \
	tests/training/test_train.py::test_a_run_resumes_on_other_devices

.PHONY: demo test test-optimised test-slow test-accelerator test-compile compile-counts test-newest lint

# Packages are compiled as they are first imported, and not again by every process.
unexport PYTHONDONTWRITEBYTECODE

demo: $(VENV)/.installed
	@$(BIN)/ensmix demo

# Compiling is most of these tests' time, and their programs are too small to need optimising.
test: $(VENV)/.installed-dev
	JAX_DISABLE_MOST_OPTIMIZATIONS=1 $(BIN)/pytest -n 2 --dist worksteal

test-optimised: $(VENV)/.installed-dev
	$(BIN)/pytest -m optimised

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -m slow

# EXTRA=cuda or EXTRA=tpu first installs JAX for that accelerator.
test-accelerator: $(VENV)/.installed-dev
	$(if $(EXTRA),$(BIN)/python -m pip install --quiet --editable '.[$(EXTRA)]')
	$(BIN)/pytest tests/accelerator

# Compiles for H100s on any Linux machine. ONLY=quick chooses the part that CI runs.
test-compile: build/h100/.installed
	$(FOR_H100S) $(BIN)/pytest tests/compile -n 2 --dist worksteal $(if $(ONLY),-m '$(ONLY)')

compile-counts: build/h100/.installed
	@$(FOR_H100S) $(BIN)/python -m benchmarks.h100

# The tests that depend most on JAX, under what accelerator hosts have: Python 3.12 and the newest JAX.
test-newest: $(VENV)/.installed-dev
	PYENV_VERSION=3.12 $(BIN)/uv venv --quiet --allow-existing --python 3.12 build/newest
	$(BIN)/uv pip install --quiet --system-certs --upgrade --python build/newest --editable '.[dev]'
	JAX_DISABLE_MOST_OPTIMIZATIONS=1 build/newest/bin/pytest -n 2 --dist worksteal $(NEWEST_TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck .ci/run launch/*.sh launch/*.sbatch tests/launch/*.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# Outside the environment, where the plugin would change what ensmix does. It must match JAX.
build/h100/.installed: $(VENV)/.installed-dev
	rm -rf build/h100
	version=$$($(BIN)/python -c 'import jaxlib.version as v; print(v.__version__)') && \
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --target build/h100 \
		"jax-cuda13-plugin==$$version" "jax-cuda13-pjrt==$$version" 'nvidia-cuda-nvcc==13.*' 'nvidia-nvvm==13.*'
	@touch $@
