"""A frozen encoder in ONNX Runtime, which is faster on a CPU than XLA is."""

import threading
import weakref
from collections.abc import Hashable

import jax
import numpy as np

from ensmix.core.dataset import LazyImages, to_float
from ensmix.core.model import Model
from ensmix.runtime.onnx.session import Session

_sessions: dict[Hashable, Session] = {}
_making = threading.Lock()


def encode_in_onnx(model: Model, inputs: np.ndarray | LazyImages) -> np.ndarray:
    """Runs `model.encode`. The session is made once, and lasts for as long as the weights do."""
    assert model.encoder is not None
    weights, kind = jax.tree.leaves(model.encoder.weights), (inputs.shape[1:], inputs.dtype)
    key = model.encoder.encoder, model.preprocess, kind, *map(id, weights)
    with _making:
        if key not in _sessions:
            _sessions[key] = _session(model, *kind)
            for array in weights:
                weakref.finalize(array, _sessions.pop, key, None)
    return _sessions[key](inputs)["vectors"]


def _session(model: Model, shape: tuple[int, ...], dtype: np.dtype) -> Session:
    from ensmix.runtime.onnx.conversion import to_onnx  # ONNX is slow to import.

    def encode(inputs: jax.Array) -> dict[str, jax.Array]:
        return {"vectors": model.encode(to_float(inputs))}

    any_batch = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), *shape), dtype)
    return Session(to_onnx(encode, "inputs", any_batch))
