"""The list of labelled images that were found, whichever way they were given."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path

from ensmix.core.component import PositiveInt
from ensmix.core.errors import InputError, some_of
from ensmix.io.paths import PathLike
from ensmix.io.pictures import Content

MOST_IMAGES = 5_000_000
MOST_CLASSES = 10_000
AUTO = "auto"
GROUP = "group"
"""The tag that holds a photo's group, which may turn out to be its unit."""
IN_MEMORY = "arrays"
"""The `data.path` of a run whose images were not given by a path."""


@dataclasses.dataclass(frozen=True, slots=True)
class Photo:
    name: str
    """The path from the data's or the table's folder. An image in an array is like x_train[3]."""
    content: Content
    label: str
    split: str = "train"
    group: str | None = None
    unit: str = ""
    tags: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)
    """What may name its unit: its other cells by heading, or its folders by depth, such as "/1"."""


@dataclasses.dataclass(frozen=True)
class Listing:
    photos: Sequence[Photo]
    notes: Sequence[str] = ()
    """Notes for the user."""
    labelled_by: Set[str] = frozenset()
    """The normalised headings of a table's columns of labels."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """The user's description of how the data is laid out. Whatever is None is worked out."""

    file_column: str | None = None
    """The heading of a table's column of files."""
    label_column: str | None = None
    """The heading of its column of labels."""
    images: str | None = None
    """The folder in which a table's images are; by default the table's own."""
    class_level: PositiveInt | None = None
    """With 1 the outer folders are the classes, and with 2 the folders inside them."""
    encoding: str | None = None
    """The encoding of a table, such as cp1252; by default UTF-8."""
    unit_column: str = AUTO
    """The heading of its column of patients, lots or scenes, or "none" if there are no units."""

    @classmethod
    def of(
        cls,
        file_column: str | None,
        label_column: str | None,
        images: PathLike | None,
        class_level: int | None,
        encoding: str | None,
        unit_column: str | None,
    ) -> "Layout":
        """Checks a public function's arguments."""
        if class_level is not None and class_level < 1:
            raise InputError(f"`class_level` is {class_level}. The outer folders are level 1.")
        return Layout(
            file_column=file_column,
            label_column=label_column,
            images=None if images is None else str(Path(images).expanduser().absolute()),
            class_level=class_level,
            encoding=encoding,
            unit_column=unit_column or AUTO,
        )

    @property
    def known_classes(self) -> Set[str]:
        """The classes of a run that has read this data before. They are not doubted again."""
        return frozenset()

    @property
    def is_of_a_table(self) -> bool:
        return bool(self.file_column or self.label_column or self.images or self.unit_heading)

    @property
    def unit_heading(self) -> str | None:
        return None if self.unit_column == AUTO or self.has_no_units else self.unit_column

    @property
    def has_no_units(self) -> bool:
        return self.unit_column.lower() == "none"


def image_heading(headings: Sequence[str], layout: Layout, origin: object) -> str | None:
    """Chooses among the columns that hold images themselves, unless `file_column` is another."""
    if layout.file_column:
        return layout.file_column if layout.file_column in headings else None
    if len(headings) > 1:
        raise InputError(
            f"The images in {origin} could be {some_of(headings)}. Give `file_column`."
        )
    return next(iter(headings), None)


def check_count(count: int, source: Path | str) -> None:
    if count > MOST_IMAGES:
        raise InputError(f"{source} has more than {MOST_IMAGES:,} images, the limit. Give fewer.")


def clean(name: str) -> str:
    """Normalises a name, which may have macOS's decomposed accents or bytes that are not UTF-8."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode()).strip()


def name_of(file: Path, root: Path) -> str:
    return clean((file.relative_to(root) if file.is_relative_to(root) else file).as_posix())


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sorts names with their numbers by value, so that 2 comes before 10."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name

    return sorted(names, key=key)
