"""Checked downloads that resume. One process makes each for all that share a data folder."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import os
import re
import shutil
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path

import filelock
import requests
import urllib3
from rich import progress

from ensmix.core.errors import InputError, cannot_write
from ensmix.io.attempts import DownloadError, attempt_at
from ensmix.io.console import duration, logger, progress_bar
from ensmix.io.paths import encode_text, move_unless_there

_MIRROR = "ENSMIX_MIRROR"

_ATTEMPTS = 3  # Consecutive attempts that get no further than an earlier one.
_PAUSE_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 300
_CONNECT_SECONDS = 15
_READ_SECONDS = 30
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


@dataclasses.dataclass(frozen=True)
class RemoteFile:
    url: str
    checksum: str
    """The checksum, as "algorithm:hex"."""

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def matches(self, path: Path) -> bool:
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
        return found.hexdigest() == expected


def fetch(remote: RemoteFile, folder: Path) -> Path:
    """Returns the file in `folder`, downloading it if need be. Only a whole file gets the name."""
    with _download_lock(path := folder / remote.name):
        _fetch(remote, path)
    return path


def fetch_and_unpack(archive: RemoteFile, folder: Path) -> Path:
    """Returns `folder`, a top-level entry of `archive`, which is first unpacked if it is absent."""
    if not folder.is_dir():
        with _download_lock(path := folder.parent / archive.name):
            if not folder.is_dir():  # Another process may have had its turn first.
                _fetch(archive, path)
                logger.info(f"Unpacking {path}.")
                unpack(path, folder.parent)
    return folder


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks a tar archive into `folder`. Each top-level entry appears whole or not at all."""
    staging = _hidden_path(folder / archive.name, "unpacking")
    shutil.rmtree(staging, ignore_errors=True)  # A kill may have left it.
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(staging, filter="data")
        for entry in staging.iterdir():
            move_unless_there(entry, folder / entry.name)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {archive}: {error}. Delete it and retry.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def _download_lock(path: Path) -> Iterator[None]:
    """Admits one process at a time. If it fails, those that waited fail too, without retrying."""
    lock, failure = filelock.FileLock(_hidden_path(path, "lock")), _hidden_path(path, "failed")
    with attempt_at(str(path.absolute())), contextlib.ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                logger.info(f"Waiting for another process, which is fetching {path}.")
                held.enter_context(lock)
                if failure.exists():
                    raise DownloadError(failure.read_text("utf-8")) from None
            failure.unlink(missing_ok=True)
            try:
                yield
            except DownloadError as error:
                failure.write_bytes(encode_text(str(error)))
                raise
        except OSError as error:
            raise DownloadError(str(cannot_write(path, error.strerror or error))) from error


def _fetch(remote: RemoteFile, path: Path) -> None:
    if path.exists() and remote.matches(path):
        return
    url, partial = _address(remote), _hidden_path(path, "partial")
    shown = re.sub("//[^/]*@", "//", url)  # Without a mirror's password.
    logger.info(f"{'Resuming the download of' if partial.exists() else 'Downloading'} {shown}")
    try:
        transfer(url, partial, remote.matches)
    except OSError:
        partial.unlink(missing_ok=True)  # It may have filled the disk that a run needs.
        raise
    except TransferError as error:
        message = (
            f"Cannot download {shown}: {error}. Get the file another way and put it in "
            f"{path.parent.absolute()}, or {'set' if url == remote.url else 'change'} {_MIRROR}."
        )
        if path.exists():
            message += f" The {remote.name} that is there fails its checksum."
            raise InputError(message) from error
        raise DownloadError(message) from error
    partial.replace(path)


def _address(remote: RemoteFile) -> str:
    if not (mirror := os.environ.get(_MIRROR)):
        return remote.url
    if not re.match("https?://[^/]", mirror):
        raise InputError(
            f"{_MIRROR} is not an http:// or https:// address. Give that of the folder that holds "
            f"{remote.name} or, for a folder on a disk, set ENSMIX_DATA_DIR instead."
        )
    return f"{mirror.rstrip('/')}/{remote.name}"


def _hidden_path(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}")


class TransferError(Exception):
    def __init__(self, reason: str, *, transient: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.transient, self.wait = transient, wait


def transfer(url: str, partial: Path, is_right: Callable[[Path], bool]) -> None:
    """Completes `partial`. After a failure it holds what has come so far, unless that is wrong."""
    furthest, failures = _size(partial), 0
    while True:
        try:
            _resume(url, partial)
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
            logger.info(f"The download failed ({error}); trying again in {duration(wait)}.")
            time.sleep(wait)


def _resume(url: str, partial: Path) -> None:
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
    with progress_bar(*columns) as bar, partial.open("ab" if start else "wb") as file:
        task = bar.add_task("", completed=start, total=length and start + length)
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
