"""Lets a command that needs one file many times try its download only once."""

import contextlib
import contextvars
from collections.abc import Iterator

from ensmix.core.errors import InputError

_failures: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("failures")


class DownloadError(InputError):
    """A file cannot be downloaded at present, though no setting is wrong."""


@contextlib.contextmanager
def remembering_failures() -> Iterator[None]:
    """Remembers failed downloads. Elsewhere each call retries, as a long-lived notebook needs."""
    token = _failures.set({})
    try:
        yield
    finally:
        _failures.reset(token)


@contextlib.contextmanager
def attempt_at(what: str) -> Iterator[None]:
    """Wraps a download. If an earlier failure of it is remembered, raises that instead."""
    failures = _failures.get({})
    if what in failures:
        raise DownloadError(failures[what])
    try:
        yield
    except DownloadError as error:
        failures[what] = str(error)
        raise
