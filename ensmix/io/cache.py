"""Bytes that are costly to make, kept by key. A cache is checked, bounded and never the only truth.

Whatever goes wrong with it, the entry is simply missing, and its user makes it again.
"""

import contextlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from ensmix.core.errors import InputError, WriteError
from ensmix.io.paths import private_folder

_LIMIT, _USUAL_GB = "ENSMIX_CACHE_GB", "20"
_MOST_BYTES_IN_MEMORY = 2**30
_WAIT_SECONDS = 60
_SETUP = """
    PRAGMA auto_vacuum = FULL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, checksum INTEGER, value BLOB);
"""
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
# Not the oldest: data a little over the limit would then lose each entry just before its use.
_CHOSEN_AT_RANDOM = """
    WITH ends(low, high) AS (
        SELECT (SELECT min(rowid) FROM entries), (SELECT max(rowid) FROM entries)
    )
    SELECT rowid FROM entries
    WHERE rowid >= (SELECT low + abs(random() % (high - low + 1)) FROM ends) ORDER BY rowid LIMIT 8
"""
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL)


def most_cached_bytes() -> int:
    """Returns the limit on the size of each cache."""
    try:
        return int(1e9 * max(0, float(given := os.environ.get(_LIMIT) or _USUAL_GB)))
    except (ValueError, OverflowError):
        raise InputError(f"{_LIMIT} is {given!r}. Set it to a number of gigabytes.") from None


class Cache:
    """A database in `folder`, or in memory if there is no usable folder.

    Several threads and several commands may use it at once. When full, it drops random entries.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / "cache.sqlite"
        self._lock, self._most_bytes = threading.Lock(), most_cached_bytes()
        self._database: sqlite3.Connection | None = None

    def get(self, key: bytes) -> bytes | None:
        with self._lock, self._surviving():
            query = "SELECT checksum, CAST(value AS BLOB) FROM entries WHERE key = ?"
            for checksum, value in self._connect().execute(query, [key]).fetchall():
                if value is not None and checksum == _checksum(key, value):
                    return value
        return None

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        rows = [(key, _checksum(key, value), value) for key, value in entries.items()]
        if not rows:
            return
        with self._lock, self._surviving(), self._connect() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            while database.execute(_SIZE).fetchone()[0] > self._most_bytes:
                drop = f"DELETE FROM entries WHERE rowid IN ({_CHOSEN_AT_RANDOM})"
                if not database.execute(drop).rowcount:
                    break

    def _connect(self) -> sqlite3.Connection:
        if self._database is None and self._path is not None:
            with contextlib.suppress(WriteError, OSError):
                private_folder(self._path.parent)
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
                self._database = _open(self._path)
        if self._database is None:
            self._path, self._most_bytes = None, min(self._most_bytes, _MOST_BYTES_IN_MEMORY)
            self._database = _open(":memory:")
        return self._database

    @contextlib.contextmanager
    def _surviving(self) -> Iterator[None]:
        """Passes over a busy or a full database, and begins a damaged one again."""
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # The second, of a damaged schema.
            if self._path is None or getattr(error, "sqlite_errorcode", None) in _NOT_DAMAGE:
                return
            self._database = None
            try:
                self._path.unlink(missing_ok=True)
            except OSError:
                self._path = None


def _open(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_WAIT_SECONDS, check_same_thread=False)
    database.executescript(_SETUP)
    return database


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))
