"""Decodes each image once, into a cache from which any of them can be read quickly."""

import dataclasses
import hashlib
import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensmix.core.dataset import LazyImages, Levels
from ensmix.core.errors import InputError
from ensmix.data.images.listing import Photo
from ensmix.io import pictures
from ensmix.io.cache import Cache
from ensmix.io.console import with_progress
from ensmix.io.machine import thread_map

_VERSION = 3  # Part of each key. Raise it when decoding changes.
_PHOTOS_AT_ONCE = 16
_DARK = 24


class ImageInfo(NamedTuple):
    problem: str = ""
    """Why the image could not be read."""
    source: str = ""
    """The digest of the image's file."""
    digest: str = ""
    """The digest of its pixels, so that copies of a picture can be found."""
    span: tuple[float, float] | None = None
    has_more_pages: bool = False
    is_dark: bool = False
    is_nowhere_opaque: bool = False


@dataclasses.dataclass(frozen=True)
class Decoded:
    images: LazyImages
    """An image for each photo. Those that could not be decoded cannot be read."""
    facts: Sequence[ImageInfo]


def decode_once(
    photos: Sequence[Photo], shape: tuple[int, ...], cache: Cache, *, crop: bool, levels: Levels
) -> Decoded:
    """Decodes the photos that are not cached. A failure is not kept, since it may pass."""
    settings = repr((_VERSION, shape, crop, levels)).encode()
    keys = [b""] * len(photos)

    def decode(row: int) -> tuple[ImageInfo, bytes | None]:
        try:
            info, pixels = _decode(photos[row].content, shape, crop, levels)
        except pictures.UnreadableError as error:
            return ImageInfo(problem=str(error)), None
        return info, json.dumps(info).encode() + b"\n" + pixels.tobytes()

    def examine(start: int) -> list[ImageInfo]:
        found, new = [], dict[bytes, bytes]()
        for row in range(start, min(start + _PHOTOS_AT_ONCE, len(photos))):
            keys[row] = hashlib.sha256(settings + _stamp(photos[row].content)).digest()[:16]
            cached = cache.get(keys[row])
            info, entry = (_info_in(cached), None) if cached else decode(row)
            found.append(info)
            new |= {keys[row]: entry} if entry else {}
        cache.put(new)
        return found

    pieces = thread_map(examine, range(0, len(photos), _PHOTOS_AT_ONCE), ahead=1)
    facts = [*with_progress(itertools.chain.from_iterable(pieces), len(photos), "Decoding")]

    def read(row: int) -> np.ndarray:
        if (entry := cache.get(keys[row])) is None:
            info, entry = decode(row)
            if entry is None or info.source != facts[row].source:
                raise InputError(f"{photos[row].name} has changed meanwhile. Start again.")
        return np.frombuffer(entry[-math.prod(shape) :], np.uint8).reshape(shape)

    # Marks come from the files' content, so a run resumes on a copy, and with a newer Pillow.
    marks = np.array([int(each.source[:16] or "0", 16) for each in facts], np.uint64)
    names = [photo.name for photo in photos]
    images = LazyImages(read, np.arange(len(photos)), shape, repr(shape), names, marks, levels)
    return Decoded(images, facts)


def _info_in(entry: bytes) -> ImageInfo:
    return ImageInfo(*json.loads(entry[: entry.index(b"\n")]))


def _stamp(content: pictures.Content) -> bytes:
    """Returns bytes that change whenever the picture would."""
    if isinstance(content, bytes):
        return content
    if isinstance(content, np.ndarray):
        return repr(content.shape).encode() + content.tobytes()
    file, part = (content, "") if isinstance(content, Path) else (content.file, content.place)
    try:
        status = file.stat()
    except (OSError, ValueError):
        return b"absent"
    times = status.st_mtime_ns, status.st_ctime_ns
    return repr((str(file.absolute()), part, status.st_size, times)).encode()


def _decode(
    given: pictures.Content, shape: tuple[int, ...], crop: bool, levels: Levels
) -> tuple[ImageInfo, np.ndarray]:
    content = given if isinstance(given, bytes | np.ndarray) else pictures.content_of(given)
    picture = pictures.read(content, shape, crop=crop, levels=levels)
    info = ImageInfo(
        source=_digest(content if isinstance(content, bytes) else content.tobytes()),
        digest=_digest(picture.pixels.tobytes()),
        span=picture.span,
        has_more_pages=picture.has_more_pages,
        is_dark=bool(picture.pixels.max() < _DARK),
        is_nowhere_opaque=picture.is_nowhere_opaque,
    )
    return info, picture.pixels


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
