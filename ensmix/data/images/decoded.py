"""Decodes each image once, into a file from which any of them can be read quickly."""

import contextlib
import dataclasses
import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensmix.core.dataset import LazyImages, Levels
from ensmix.data.images.listing import Photo
from ensmix.io import pictures
from ensmix.io.console import with_progress
from ensmix.io.machine import thread_map
from ensmix.io.paths import private_folder, replacing, write_whole

_VERSION = 2  # Part of a cached file's name. Raise it when decoding changes.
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


@dataclasses.dataclass(frozen=True)
class Decoded:
    images: LazyImages
    """An image for each photo. Those that could not be read are black."""
    facts: Sequence[ImageInfo]


def decode_once(
    photos: Sequence[Photo], shape: tuple[int, ...], cache: Path, *, crop: bool, levels: Levels
) -> Decoded:
    key = hashlib.sha256(repr((_VERSION, shape, crop, levels, pictures.formats())).encode())
    for photo in photos:
        key.update(_stamp(photo.content))
    pixels = private_folder(cache / "decoded-images") / f"{key.hexdigest()[:16]}.bin"
    index, length = pixels.with_suffix(".json"), math.prod(shape)

    facts = None
    with contextlib.suppress(OSError, ValueError):  # An absent or damaged cache is made again.
        if pixels.stat().st_size == len(photos) * length:
            facts = [ImageInfo(*row) for row in json.loads(index.read_bytes())]
    if facts is None:
        facts = _write(pixels, photos, shape, crop, levels)
        write_whole(index, json.dumps(facts).encode())

    def read(row: int) -> np.ndarray:
        return np.fromfile(pixels, np.uint8, length, offset=row * length).reshape(shape)

    # Marks come from the files' content, so a run resumes on a copy, and with a newer Pillow.
    marks = np.array([int(each.source[:16] or "0", 16) for each in facts], np.uint64)
    names = [photo.name for photo in photos]
    images = LazyImages(read, np.arange(len(photos)), shape, repr(shape), names, marks, levels)
    return Decoded(images, facts)


def _stamp(content: pictures.Content) -> bytes:
    if isinstance(content, bytes):
        return content
    if isinstance(content, np.ndarray):
        return repr(content.shape).encode() + content.tobytes()
    try:
        status = content.stat()
    except (OSError, ValueError):
        return b"absent"
    return repr(
        (str(content.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    ).encode()


def _write(
    path: Path, photos: Sequence[Photo], shape: tuple[int, ...], crop: bool, levels: Levels
) -> list[ImageInfo]:
    def decode(photo: Photo) -> tuple[np.ndarray, ImageInfo]:
        try:
            file = photo.content
            content = pictures.content_of(file) if isinstance(file, Path) else file
            picture = pictures.read(content, shape, crop=crop, levels=levels)
        except pictures.UnreadableError as error:
            return np.zeros(shape, np.uint8), ImageInfo(problem=str(error))
        return picture.pixels, ImageInfo(
            source=_digest(content if isinstance(content, bytes) else content.tobytes()),
            digest=_digest(picture.pixels.tobytes()),
            span=picture.span,
            has_more_pages=picture.has_more_pages,
            is_dark=bool(picture.pixels.max() < _DARK),
        )

    facts = []
    with replacing(path) as partial, partial.open("wb") as file:
        for image, fact in with_progress(thread_map(decode, photos), len(photos), "Decoding"):
            file.write(image.tobytes())
            facts.append(fact)
    return facts


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
