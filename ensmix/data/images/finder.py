"""Finds the files that a table names, also by their ids or by another machine's paths."""

import collections
import functools
import itertools
import operator
import os
import re
import statistics
import unicodedata
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from ensmix.core.errors import InputError, some_of
from ensmix.data.images.listing import clean, name_of
from ensmix.data.images.names import split_in
from ensmix.data.images.tree import IMAGE_SUFFIXES, scan

_SAMPLED = 20
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts it before a file's name.


class Finder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def share_found(self, cells: Sequence[str]) -> float:
        if self._are_paths(cells):
            return 1
        return statistics.fmean(bool(self._best_matches(cell)[1]) for cell in _sample(cells))

    def files(
        self, cells: Sequence[str], labels: Sequence[str], splits: Sequence[str]
    ) -> list[Path]:
        """Returns a file for each cell. Where none is found, the path does not exist."""
        if self._are_paths(cells):
            return [self.path_of(cell) for cell in cells]
        matches = [self._best_matches(cell) for cell in cells]
        # If cats/1.jpg is gone, dogs/1.jpg must not stand in for it.
        usual = statistics.median_low([depth for depth, files in matches if files] or [0])
        return [
            self._choose_file(files, cell, label, split)
            if files and depth >= min(usual, len(_parts(cell)))
            else self.path_of(cell)
            for cell, label, split, (depth, files) in zip(
                cells, labels, splits, matches, strict=True
            )
        ]

    def _are_paths(self, cells: Sequence[str]) -> bool:
        return statistics.fmean(os.path.isfile(self.path_of(c)) for c in _sample(cells)) >= 0.5  # noqa: PTH113

    def path_of(self, cell: str) -> Path:
        """Returns the path that a cell names, even if the table was written on Windows or macOS."""
        slashed = cell.replace("\\", "/")
        spellings = (cell, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
        paths = [self.folder / os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111
        return next(filter(os.path.exists, paths), paths[0])

    @functools.cached_property
    def _by_id(self) -> dict[str, list[Path]]:
        found = collections.defaultdict(list)
        for file in scan(self.folder, skip_unreadable=True).images():
            found[_id(file.name)].append(file)
        return dict(found)

    def _best_matches(self, cell: str) -> tuple[int, list[Path]]:
        """Returns the most trailing parts that any path shares with `cell`, and those images."""
        *folders, name = _parts(cell)
        files = self._by_id.get(_id(name)) or self._by_id.get(_id(_UPLOAD_PREFIX.sub("", name)), [])
        depths = [1 + _shared_ending(folders, _parts(str(file.parent))) for file in files]
        most = max(depths, default=0)
        return most, [file for file, depth in zip(files, depths, strict=True) if depth == most]

    def _choose_file(self, files: list[Path], cell: str, label: str, split: str) -> Path:
        """Picks among files with one id: by split folder, then class folder, then exact name."""
        if len(files) == 1:
            return files[0]

        def merit(file: Path) -> tuple[bool, bool, bool]:
            *folders, name = _parts(name_of(file, self.folder))
            is_in_split = split in map(split_in, folders)
            return is_in_split, label.casefold() in folders, name == _parts(cell)[-1]

        merits = [merit(file) for file in files]
        if merits.count(best := max(merits)) > 1:
            raise InputError(
                f"{cell} could be any of {some_of([str(file) for file in files])}. "
                "Name the folder of the labelled images with `images`."
            )
        return files[merits.index(best)]


def _sample(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: 1 + len(cells) // _SAMPLED]


def _parts(cell: str) -> list[str]:
    """Splits a path or a URL into its parts."""
    path = re.sub(r"\?.*", "", cell.replace("?d=", "")) if "/" in cell else cell
    return re.split(r"[/\\]+", clean(urllib.parse.unquote(path)).casefold())


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first[::-1], second[::-1])))


def _id(name: str) -> str:
    """Returns a file's name without its suffix, or the leading zeros that a spreadsheet drops."""
    name = clean(name).casefold()
    stem = name.rpartition(".")[0] if name.endswith(IMAGE_SUFFIXES) else name
    return number[1] if (number := re.fullmatch(r"0*(\d+)(\.0)?", stem)) else stem
