"""The files below a folder, in an order that is the same everywhere."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from ensmix.core.errors import InputError
from ensmix.data.images.listing import check_count, clean, in_natural_order

# The last row cannot be decoded. They are listed so that they are reported, not overlooked.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif"),
    *(".pgm", ".ppm", ".heic", ".heif"),
    *(".dcm", ".dng", ".cr2", ".nef", ".arw", ".jxl", ".jp2"),
)
_LITTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


@dataclasses.dataclass(frozen=True, eq=False)
class Folder:
    path: Path
    loose: list[Path]
    """The images that are directly in the folder."""
    other_files: list[Path]
    inner: list["Folder"]
    count: int
    """The number of images at any depth."""

    @property
    def name(self) -> str:
        return clean(self.path.name)

    @property
    def folders(self) -> list["Folder"]:
        """The inner folders that hold images."""
        return [folder for folder in self.inner if folder.count]

    def walk(self) -> Iterator["Folder"]:
        yield self
        for folder in self.inner:
            yield from folder.walk()

    def images(self) -> list[Path]:
        return [file for folder in self.walk() for file in folder.loose]


def images_in(folder: Path) -> list[Path]:
    return scan(folder).images()


def scan(path: Path, *, skip_unreadable: bool = False) -> Folder:
    """Lists a tree, less hidden files, operating systems' litter, and links that lead back up."""
    entries: dict[str, os.DirEntry] = {}
    try:
        with os.scandir(path) as found:
            entries = {e.name: e for e in found if e.name[0] != "." and e.name not in _LITTER}
    except OSError as error:
        if not skip_unreadable:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check it.") from error

    images: list[Path] = []
    others: list[Path] = []
    inner = []
    for name in in_natural_order(entries):
        if not _is_folder(entries[name]):
            (images if name.lower().endswith(IMAGE_SUFFIXES) else others).append(path / name)
        elif not (entries[name].is_symlink() and _leads_up(path / name)):
            inner.append(scan(path / name, skip_unreadable=skip_unreadable))
    check_count(count := len(images) + sum(folder.count for folder in inner), path)
    return Folder(path, images, others, inner, count)


def _is_folder(entry: os.DirEntry) -> bool:
    with contextlib.suppress(OSError):  # A link to itself raises one.
        return entry.is_dir()
    return False


def _leads_up(link: Path) -> bool:
    target = link.resolve()
    return any(above.resolve().is_relative_to(target) for above in link.absolute().parents)
