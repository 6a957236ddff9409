"""Brings one file over HTTP, from where an earlier attempt stopped."""

import contextlib
import importlib.metadata
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3
from rich import progress

from ensmix.io.console import console, duration, say

_ATTEMPTS = 3  # In a row, of those that get no further than an earlier one.
_PAUSE_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 300
_CONNECT_SECONDS = 15
_READ_SECONDS = 30
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class TransferError(Exception):
    def __init__(self, reason: str, *, transient: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.transient, self.wait = transient, wait


def transfer(url: str, partial: Path, is_right: Callable[[Path], bool]) -> None:
    """Completes `partial`. After a failure it holds what has come so far, unless that is wrong."""
    furthest, failures = _size(partial), 0
    while True:
        try:
            _continue(url, partial)
            if is_right(partial):
                return
            partial.unlink(missing_ok=True)
            raise TransferError("what came does not match the file's checksum")
        except TransferError as error:
            failures = 0 if _size(partial) > furthest else failures + 1
            furthest = max(furthest, _size(partial))
            if not error.transient or failures == _ATTEMPTS:
                raise
            wait = max(error.wait, max(failures, 1) * _PAUSE_SECONDS)
            say(f"The download failed ({error}); trying again in {duration(wait)}.")
            time.sleep(wait)


def _continue(url: str, partial: Path) -> None:
    # A range counts bytes as they are sent, so they must not be compressed on the way.
    headers = {"User-Agent": _user_agent(), "Accept-Encoding": "identity"}
    if start := _size(partial):
        headers["Range"] = f"bytes={start}-"
    timeout = _CONNECT_SECONDS, _READ_SECONDS
    try:
        with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
            if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # There is no more. The checksum tells whether it is all there.
            if not response.ok:
                raise _refusal(response)
            resumes = response.status_code == HTTPStatus.PARTIAL_CONTENT
            if start and not resumes and "text/html" in response.headers.get("Content-Type", ""):
                raise TransferError("the server sent a web page")  # It must not replace the part.
            _receive(response, partial, start if resumes else 0)
    except requests.ConnectTimeout as error:
        raise TransferError("the server cannot be reached") from error
    except requests.exceptions.SSLError as error:
        raise TransferError("the server's certificate or encryption failed") from error
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise TransferError("the connection failed or was cut off") from error


def _receive(response: requests.Response, partial: Path, start: int) -> None:
    length = response.raw.length_remaining
    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(*columns, console=console, disable=not console.is_terminal)
    task = bar.add_task("", completed=start, total=length and start + length)
    with bar, partial.open("ab" if start else "wb") as file:
        for chunk in response.raw.stream(2**16, decode_content=False):
            bar.advance(task, file.write(chunk))


def _refusal(response: requests.Response) -> TransferError:
    reason, wait = f"the server answered {response.status_code}", 0.0
    if response.status_code not in _TRANSIENT_STATUSES:
        return TransferError(reason, transient=False)
    with contextlib.suppress(urllib3.exceptions.InvalidHeader):
        wait = urllib3.Retry().get_retry_after(response.raw) or 0
    if wait > _LONGEST_WAIT_SECONDS:
        return TransferError(f"{reason}, and asks for a wait of {duration(wait)}", transient=False)
    return TransferError(reason, wait=wait)


def _user_agent() -> str:
    """Zenodo has refused requests that bear only the name of an HTTP library."""
    try:
        return f"ensmix/{importlib.metadata.version('ensmix')}"
    except importlib.metadata.PackageNotFoundError:
        return "ensmix"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
