"""Paths on a disk or in a Cloud Storage bucket, and writes that a kill cannot leave half done."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ensmix.core.errors import EncodingError, InputError, writing_to

PathLike = str | os.PathLike[str]
DEFAULT_ENCODING = "utf-8-sig"  # Excel begins its UTF-8 with a byte-order mark.
_STAGING_NAME = re.compile(r"\.ensmix\.\d+\.partial")


def as_path(location: PathLike) -> Path:
    """Returns a `Path` or, for `gs://`, Orbax's `epath.Path`, which has the same methods."""
    text = os.fspath(location)
    if "://" not in text:
        return Path(text).expanduser()
    if not text.startswith("gs://"):
        raise InputError(f"ensmix cannot use {text}. Give a folder, or gs://BUCKET/FOLDER.")
    os.environ.setdefault("EPATH_USE_TF", "false")  # Or it imports TensorFlow, if that is there.
    from etils import epath

    return cast(Path, epath.Path(text))


def in_bucket(path: Path) -> bool:
    return os.fspath(path).startswith("gs://")


def absolute(path: Path) -> Path:
    """Leaves a bucket's path alone, since `epath` would put the current folder before it."""
    return path if in_bucket(path) else path.absolute()


def decode_text(content: bytes, encoding: str | None, origin: object) -> str:
    """Decodes the user's text once, by default as UTF-8. It never guesses."""
    with decoding(encoding, origin):
        return content.decode(encoding or DEFAULT_ENCODING)


@contextlib.contextmanager
def decoding(encoding: str | None, origin: object) -> Iterator[None]:
    """Turns a failure to decode into an error that names the remedy."""
    try:
        yield
    except UnicodeError as error:
        raise not_text(encoding, origin) from error
    except LookupError as error:
        raise EncodingError(
            f"There is no text encoding {encoding!r}. Give `encoding` a name such as cp1252."
        ) from error


def not_text(encoding: str | None, origin: object) -> EncodingError:
    return EncodingError(
        f'{origin} is not text in {encoding or "UTF-8"}. Save it as UTF-8, which Excel calls "CSV '
        'UTF-8", or name its encoding with `encoding`, such as cp1252 or utf-16.'
    )


def encode_text(text: str) -> bytes:
    """Encodes output as UTF-8. The bytes of a file's name that are no text become escapes."""
    return text.encode(errors="backslashreplace")


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Writes all the files. If one fails, as on a full disk, no existing file is replaced."""
    # They appear in the order given. An upload appears at once, and a rename as the stack unwinds.
    files = [*contents.items()]
    with contextlib.ExitStack() as renames:
        for path, content in files if any(map(in_bucket, contents)) else reversed(files):
            renames.enter_context(replacing(path)).write_bytes(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, so that a kill leaves either the old file or the whole new one."""
    with writing_to(path):
        if in_bucket(path):  # An upload appears whole or not at all.
            yield path
            return
        with staging_in(path.parent) as staging:
            yield (partial := staging / f"{path.name[-50:]}.new")
            partial.replace(path)


def private_folder(path: Path) -> Path:
    """Makes a folder that only its owner can enter, for what is made of the user's images."""
    with writing_to(path):
        path.mkdir(0o700, parents=True, exist_ok=True)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    return path


def move_unless_there(made: Path, place: Path) -> None:
    """Moves `made` to `place`, unless another process that shares the folder got there first."""
    try:
        if not place.exists():
            made.rename(place)
    except OSError:
        if not place.exists():
            raise


def remove_tree(folder: Path) -> None:
    with writing_to(folder):
        if in_bucket(folder):
            cast(Any, folder).rmtree()
        else:
            shutil.rmtree(folder)


def is_staging(path: Path) -> bool:
    return _STAGING_NAME.fullmatch(path.name) is not None


@contextlib.contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Yields a temporary folder inside `folder`, and so on the same disk."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned(folder)
    staging = folder / f".ensmix.{secrets.randbits(48)}.partial"
    try:
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError, NotImplementedError):  # Some disks have no locks.
                held.enter_context(_lock(staging, blocking=True))
            staging.mkdir(exist_ok=True)
            yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Removes the staging folders of killed commands. A command still writing holds a lock."""
    for path in filter(is_staging, folder.glob(".*")):
        with contextlib.suppress(OSError, NotImplementedError), _lock(path, blocking=False):
            shutil.rmtree(path)


def _lock(staging: Path, *, blocking: bool) -> contextlib.AbstractContextManager:
    import filelock  # Importing it at the top would delay `--help`.

    return filelock.FileLock(staging / ".lock", blocking=blocking)
