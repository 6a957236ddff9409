"""Reads the files of a run or an export. Whatever release wrote them, they come upgraded."""

import contextlib
import dataclasses
import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from ensmix.core.errors import InputError, newer_format
from ensmix.stored import migrate
from ensmix.stored.names import CONFIG, FORMAT, RESULTS
from ensmix.stored.record import RunRecord
from ensmix.stored.results import Results, check_results


@dataclasses.dataclass(frozen=True)
class Reader:
    path: Path

    def read_bytes(self, name: str) -> bytes | None:
        """Returns None if there is no such file, as every reading method here does."""
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except Exception as error:  # A bucket's client has errors of its own.
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {self.path / name}: {reason}. Check it, and your access to it."
            ) from error

    def read(self, name: str) -> dict[str, Any] | None:
        """Returns the values of a `.json` file, or the arrays of an `.npz`."""
        if (content := self.read_bytes(name)) is None:
            return None
        if name.endswith(".json"):
            with self.explaining_damage(name):
                return self.upgrade(name, json.loads(content))
        try:
            with np.load(io.BytesIO(content)) as arrays:
                return self.upgrade(name, dict(arrays))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise self.missing_or_damaged(name) from error

    def read_record(self) -> RunRecord | None:
        stored = self.read(CONFIG)
        with self.explaining_damage(CONFIG):
            return None if stored is None else RunRecord.from_json(stored)

    def read_results(self) -> Results | None:
        """`results.json` is written last, so a run without it is unfinished."""
        stored = self.read(RESULTS)
        with self.explaining_damage(RESULTS):
            return None if stored is None else check_results(stored)

    def upgrade(self, name: str, content: dict[str, Any]) -> dict[str, Any]:
        if (version := int(content["format"])) > FORMAT:
            raise newer_format(self.path / name, version, FORMAT)
        return migrate.upgrade(name, content | {"format": version}, self.read)

    def missing_or_damaged(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is missing or damaged. Restore it, or delete the results.json of "
            "its run and give the run's command again."
        )

    @contextlib.contextmanager
    def explaining_damage(self, name: str) -> Iterator[None]:
        """Turns a failure to understand the file into an `InputError`, which names any lost key."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.path / name} {_fault(error)}. Restore it, or choose another folder."
            ) from error


def _fault(error: Exception) -> str:
    if isinstance(error, pydantic.ValidationError):
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        is_lost = problem["type"] == "missing"
        return f"has lost its key {key}" if is_lost else f"is damaged at its key {key}"
    if isinstance(error, KeyError) and error.args != ("format",):
        return f"has lost its key {error.args[0]}"
    return "is damaged, or is not from ensmix"
