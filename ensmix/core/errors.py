"""The errors that users are meant to read: each names a cause and a remedy."""

import contextlib
import difflib
import signal
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


class InputError(ValueError):
    """A mistake in a config, a file or a folder. The command line exits with status 2."""


class WriteError(InputError):
    """A folder cannot be written, or its disk is full."""


class EncodingError(InputError):
    """A table is not text in the encoding that it was said to have."""


class UnsupportedOnnxError(InputError):
    """A model cannot be written in ONNX, or run in ONNX Runtime. JAX can still run it."""

    def __init__(self, reason: str, remedy: str = "Export it with `onnx=False`.") -> None:
        super().__init__(f"{reason} {remedy}")
        self.reason = reason


class DivergedError(ArithmeticError):
    """Training reached a NaN or an infinity. The command line exits with status 1."""


class PreemptedError(SystemExit):
    """Training saved its state after SIGTERM. Uncaught, it ends the program with that status."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class LostProcessError(RuntimeError):
    """Another process of the run has gone. The command line exits with status 75."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """Returns the choice that is spelled most like `word`."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Lists the first few names for a message, and counts the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def newer_format(path: Path, version: int, known: int) -> InputError:
    return InputError(
        f"{path} has format {version}, and this ensmix reads up to {known}. Upgrade it."
    )


def cannot_write(path: Path, reason: object) -> WriteError:
    return WriteError(
        f"Cannot write to {path}: {reason}. "
        "Check its permissions and the free space on its disk, or choose another folder."
    )


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns a full disk or an unwritable folder into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error
    except InputError:
        raise
    except Exception as error:
        if not str(path).startswith("gs://"):  # A bucket's client has errors of its own.
            raise
        raise cannot_write(path, error) from error
