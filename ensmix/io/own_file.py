"""A file that ensmix may write again, but that a person may since have worked on."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from ensmix.core.errors import InputError, writing_to
from ensmix.io.console import logger
from ensmix.io.paths import encode_text, replacing

_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class OwnFile:
    """An output file. A hidden file beside it holds the checksum of what ensmix last wrote."""

    path: Path
    beginning: re.Pattern[bytes]
    """The pattern that every file of this kind begins with."""
    option: str
    """The option that chooses another path, for messages."""

    def check(self) -> None:
        """Refuses a file of another kind, and one that has been edited."""
        with writing_to(self.path):
            if self.path.exists() and (not self._is_of_this_kind() or self._is_edited()):
                raise InputError(
                    f"{self.path} exists, and is not as ensmix wrote it. "
                    f"Choose another {self.option}, or delete that file."
                )

    @contextlib.contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields a path to write to. An old file that may have been edited is renamed and kept."""
        self.check()
        with replacing(self._note) as note, replacing(self.path) as partial:
            yield partial
            note.write_text(json.dumps({"format": _FORMAT, "sha256": _checksum(partial)}))
            has_content = self.path.exists() and self.path.stat().st_size
            if has_content and _checksum(self.path) not in (
                self._stored_checksum(),
                _checksum(partial),
            ):
                logger.info(
                    f"{self.path} may have been edited, so it is kept as {self._move_aside()}."
                )

    def write_text(self, text: str) -> None:
        with self.replacing() as partial:
            partial.write_bytes(encode_text(text))

    @property
    def _note(self) -> Path:
        return self.path.with_name(f".{self.path.name}.ensmix")

    def _stored_checksum(self) -> str | None:
        try:
            return json.loads(self._note.read_bytes())["sha256"]
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _is_of_this_kind(self) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return not (start := file.read(2**16)) or bool(self.beginning.match(start))

    def _is_edited(self) -> bool:
        return self.path.stat().st_size > 0 and self._stored_checksum() not in (
            None,
            _checksum(self.path),
        )

    def _move_aside(self) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}-earlier{n}") for n in itertools.count(1))
        return self.path.rename(next(name for name in names if not name.exists()))


def own_page(path: Path, title: str, option: str) -> OwnFile:
    """Returns a page that may replace only one of ours whose title begins in the same way."""
    beginning = rf"<!doctype html>.*<title>{title}[^<]* - ensmix</title>".encode()
    return OwnFile(path.expanduser(), re.compile(beginning, re.DOTALL), option)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
