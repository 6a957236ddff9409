"""Bytes, JSON and arrays in a folder, each with its format version. Only the lead touches them."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.core.errors import InputError, newer_format
from ensmix.io.paths import write_whole
from ensmix.runs import consistency
from ensmix.runs.names import FORMAT
from ensmix.runtime.processes import on_lead


@dataclasses.dataclass(frozen=True)
class Files:
    path: Path
    pending: dict[Path, bytes] | None = dataclasses.field(default=None, compare=False, repr=False)
    """If it is given, it collects what is written, in place of the disk."""

    @on_lead
    def holds(self, name: str) -> bool:
        return (self.path / name).exists()

    def _read_arrays(self, name: str) -> dict[str, np.ndarray]:
        content = self._read(name)
        try:
            with np.load(io.BytesIO(content or b"")) as saved:
                return dict(saved)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise damaged(self.path / name) from error

    def _write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        content = io.BytesIO()
        np.savez(content, format=FORMAT, **arrays)
        self._write(name, content.getvalue())

    def _read_json(
        self, name: str, needed: Mapping[str, str] | None = None
    ) -> dict[str, Any] | None:
        path, text = self.path / name, self._read(name)
        if text is None:
            return None
        try:
            content = json.loads(text)
            version = int(content["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, or is not from ensmix. Restore it, or choose another folder."
            ) from error
        if version > FORMAT:
            raise newer_format(path, version, FORMAT)
        for key in consistency.lost_keys(content, needed or {}):
            raise InputError(
                f"{path} has lost its key {key}. Restore it, or choose another folder."
            )
        return content

    def _write_json(self, name: str, content: Mapping[str, Any]) -> None:
        text = json.dumps({"format": FORMAT, **content}, indent=2)
        self._write(name, f"{text}\n".encode())

    @on_lead
    def _read(self, name: str) -> bytes | None:
        if self.pending and self.path / name in self.pending:
            return self.pending[self.path / name]
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except Exception as error:  # A bucket's client has errors of its own.
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {self.path / name}: {reason}. Check it, and your access to it."
            ) from error

    @on_lead
    def _write(self, name: str, content: bytes) -> None:
        if self.pending is None:
            write_whole(self.path / name, content)
        else:
            self.pending[self.path / name] = content


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged. Restore it, or delete the results.json of its run and "
        "give the run's command again."
    )
