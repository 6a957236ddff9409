"""Keeps an encoder's vector for each picture, so that none is encoded twice."""

import hashlib
from collections.abc import Callable

import numpy as np

from ensmix.core.dataset import LazyImages
from ensmix.io.cache import Cache
from ensmix.io.console import with_progress

_INPUTS_AT_ONCE = 256


class VectorCache(Cache):
    def get_or_encode(
        self,
        encoder: str,
        inputs: np.ndarray | LazyImages,
        encode: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Returns `encode(inputs)` in float32, and encodes only the inputs that are not cached."""
        starts, vectors = range(0, len(inputs), _INPUTS_AT_ONCE), np.empty(0)
        for start in with_progress(starts, len(starts), "Encoding"):
            rows = slice(start, start + _INPUTS_AT_ONCE)
            piece = self._get_or_encode(encoder.encode(), inputs[rows], encode)
            if not start:  # Joining the pieces afterwards would take twice the memory.
                vectors = np.empty((len(inputs), piece.shape[1]), np.float32)
            vectors[rows] = piece
        return vectors

    def _get_or_encode(
        self, encoder: bytes, inputs: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        keys = [encoder + hashlib.sha256(np.ascontiguousarray(x).data).digest() for x in inputs]
        known = {key: value for key in keys if (value := self.get(key))}
        if missing := {key: row for row, key in enumerate(keys) if key not in known}:
            vectors = encode(inputs[[*missing.values()]]).astype(np.float32)
            self.put(new := {key: v.tobytes() for key, v in zip(missing, vectors, strict=True)})
            known |= new
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])
