"""Keeps an encoder's vector for each picture, so that none is ever encoded twice."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ensmix.core.dataset import LazyImages
from ensmix.core.errors import WriteError, cannot_write
from ensmix.io.console import with_progress
from ensmix.io.paths import private_folder

_INPUTS_AT_ONCE = 256
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (content BLOB PRIMARY KEY, vector BLOB)"
_WAIT_SECONDS = 60


class VectorCache:
    """A database for each encoder, in `folder`, or in memory if there is no usable folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._databases: dict[str, sqlite3.Connection] = {}

    def get_or_encode(
        self,
        encoder: str,
        inputs: np.ndarray | LazyImages,
        encode: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Returns `encode(inputs)` in float32, and encodes only the inputs that are not cached."""
        database, starts = self._database(encoder), range(0, len(inputs), _INPUTS_AT_ONCE)
        pieces = []
        for start in with_progress(starts, len(starts), "Encoding"):
            try:
                pieces.append(
                    _look_up_or_encode(database, inputs[start : start + _INPUTS_AT_ONCE], encode)
                )
            except sqlite3.Error as error:
                raise cannot_write(
                    self._folder or Path(), f"{error} (it is safe to delete)"
                ) from error
        return np.concatenate(pieces)

    def _database(self, name: str) -> sqlite3.Connection:
        if name not in self._databases and self._folder is not None:
            with contextlib.suppress(WriteError, sqlite3.Error):  # Read-only, or damaged.
                private_folder(self._folder)
                self._databases[name] = _open_database(self._folder / f"{name}.sqlite")
        if name not in self._databases:
            self._databases[name] = _open_database(":memory:")
        return self._databases[name]


def _open_database(path: Path | str) -> sqlite3.Connection:
    with sqlite3.connect(path, timeout=_WAIT_SECONDS) as database:
        database.execute(_TABLE)
        database.execute("DELETE FROM vectors WHERE 0")  # It fails now if it cannot be written.
    return database


def _look_up_or_encode(
    database: sqlite3.Connection, inputs: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    keys = [hashlib.sha256(np.ascontiguousarray(one).data).digest() for one in inputs]
    query = f"SELECT content, vector FROM vectors WHERE content IN ({','.join('?' * len(keys))})"
    known = dict(database.execute(query, keys).fetchall())
    if missing := {key: row for row, key in enumerate(keys) if key not in known}:
        vectors = encode(inputs[list(missing.values())]).astype(np.float32)
        new = {key: vector.tobytes() for key, vector in zip(missing, vectors, strict=True)}
        with database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
        known |= new
    return np.stack([np.frombuffer(known[key], np.float32) for key in keys])
