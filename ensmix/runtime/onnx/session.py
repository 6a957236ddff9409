"""Runs an ONNX model on the CPU. It does not import JAX."""

import math
import os
from pathlib import Path

import numpy as np

from ensmix.core.dataset import LazyImages
from ensmix.core.errors import UnsupportedOnnxError
from ensmix.io.machine import thread_map

_VALUES_A_CALL = 200_000  # Two photos. With more, their activations leave a core's own cache.


class Session:
    """An ONNX Runtime session for a model with one input, whose first axis is the batch."""

    def __init__(self, model: bytes | Path) -> None:
        # ONNX Runtime would report each model to its makers. It reads this as it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # Errors only.
        options.intra_op_num_threads = 1
        errors = onnxruntime.capi.onnxruntime_pybind11_state
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except (errors.InvalidGraph, errors.NotImplemented) as error:  # E.g. Max of booleans.
            raise UnsupportedOnnxError(f"ONNX Runtime cannot run this model: {error}.") from error
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: np.ndarray | LazyImages) -> dict[str, np.ndarray]:
        """Each core reads and runs its own few rows, which is faster than sharing every layer."""
        rows = max(1, _VALUES_A_CALL // math.prod(inputs.shape[1:]))

        def run(start: int) -> list[np.ndarray]:
            return self._session.run(None, {self._input: inputs[start : start + rows]})

        pieces = zip(*thread_map(run, range(0, len(inputs), rows)), strict=True)
        return dict(zip(self._outputs, map(np.concatenate, pieces), strict=True))
