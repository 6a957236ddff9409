"""Images that a CSV lists with their labels, and folders that hold such tables."""

import dataclasses
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensmix.core.errors import EncodingError, InputError, some_of
from ensmix.data.images import table_labels
from ensmix.data.images.finder import Finder
from ensmix.data.images.listing import GROUP, Layout, Listing, Photo, check_count, clean, name_of
from ensmix.data.images.names import split_in
from ensmix.data.images.table_labels import LABELS, Columns
from ensmix.data.images.tree import IMAGE_SUFFIXES, Folder
from ensmix.data.splits import name_splits
from ensmix.io.delimited import find_headings, normalise_heading, open_table, require_heading
from ensmix.io.pictures import Content

FILES = (
    *("file", "path", "filepath", "filename", "image"),
    *("image_path", "image_name", "image_id", "img", "id"),
)
_MISSING_VALUES = {"NA", "N/A", "#N/A", "nan", "NaN", "NULL", "null"}
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")  # The last two only get advice to save as CSV.
_UNREAD_SUFFIXES = (
    *(".json", ".xml", ".yaml", ".yml", ".txt", ".mat", ".pkl", ".npy", ".h5", ".arrow", ".xls"),
    *(".tfrecord", ".ndjson"),
)
_NOT_LABELS = re.compile("readme|licen[cs]e|notice|citation|requirements", re.IGNORECASE)
_HELD = "its images"
_SHOWN = 80
_DEEPEST = 3
_MOST_TABLES = 20


def list_table(path: Path, layout: Layout, root: Path, home: Path, split: str = "train") -> Listing:
    """Lists a table's images, found below `home` and named from `root`. `split` is the default."""
    return list_columns(read_columns(path, layout), path, layout, root, home, split)


def list_columns(
    columns: Columns,
    path: Path,
    layout: Layout,
    root: Path,
    home: Path,
    split: str = "train",
    *,
    images: Mapping[str, Content] | None = None,
) -> Listing:
    """Lists the images of a table that has been read. `path` is its name in messages.

    A table that holds its `images` gives them by name, one for each row.
    """
    finder = Finder(Path(layout.images).expanduser().absolute() if layout.images else home)
    if not finder.folder.is_dir():
        raise InputError(f"There is no folder {finder.folder}. Check `images`.")
    if images is None:
        file = _file_heading(columns, finder, layout, path)
    else:
        columns = {**columns, (file := _HELD): [*images]}
    optional = _optional_headings(columns, layout, path)
    others = {h: cells for h, cells in columns.items() if h not in (file, *optional.values())}
    labelled_by, labels = _labels(columns, others, file, layout, path)

    cells, blank = columns[file], [""] * len(labels)
    named, groups, units = (
        [*map(clean, columns[optional[key]])] if key in optional else blank
        for key in ("split", "group", "unit")
    )
    rows = [row for row, label in enumerate(labels) if label]
    if not rows:
        raise InputError(f"No row of {path} has a label. Fill them in, or give `label_column`.")
    for row in (row for row in rows if not cells[row]):
        whole = textwrap.shorten(", ".join(column[row] for column in columns.values()), _SHOWN)
        raise InputError(f"{path} has a row with no file: {whole}. Mend or drop it.")
    known = name_splits({*named}) | {"": split}
    splits = [_parse_split(named[row], known, cells[row], path) for row in rows]
    files: Sequence[tuple[str, Content]]
    if images is None:
        paths = finder.files([cells[row] for row in rows], [labels[row] for row in rows], splits)
        files = [(name_of(found, root), found) for found in paths]
    else:
        files = [(cells[row], images[cells[row]]) for row in rows]
    unused = {heading: others[heading] for heading in others if heading not in labelled_by}
    unused |= {GROUP: groups} if "group" in optional else {}
    photos = [
        Photo(
            *found,
            labels[row],
            of_row,
            group=groups[row] or "(none)" if "group" in optional else None,
            unit="" if layout.has_no_units else units[row],
            tags={heading: _known(cells[row]) for heading, cells in unused.items()},
        )
        for row, found, of_row in zip(rows, files, splits, strict=True)
    ]

    notes = []
    is_plain = [*map(normalise_heading, (file, *labelled_by))] == ["file", "label"]
    if not is_plain or photos[0].name != cells[rows[0]]:
        where = "" if images else f"the files are in the column {file} and "
        notes.append(
            f"In {name_of(path, root)}, {where}the labels are in {some_of(labelled_by)}. So "
            f"{photos[0].name} is of the class {photos[0].label}."
        )
    if unlabelled := [cell for cell, label in zip(cells, labels, strict=True) if not label]:
        notes.append(f"These files have no label, and are left out: {some_of(unlabelled)}.")
    if images is None and (repeats := len(photos) - len(distinct := dict.fromkeys(photos))):
        notes.append(f"{repeats:,} rows of {path.name} repeat another, and are left out.")
        photos = [*distinct]
    return Listing(photos, notes, {*map(normalise_heading, labelled_by)})


def _known(cell: str) -> str:
    return "" if cell in _MISSING_VALUES else clean(cell)


def read_columns(path: Path, layout: Layout) -> dict[str, list[str]]:
    """Reads the columns that are not empty. With no header, they are called 1, 2 and so on."""
    given = [name for name in (layout.file_column, layout.label_column) if name]
    table = open_table(path, [*given, *FILES], [*given, *LABELS], encoding=layout.encoding)
    if _is_a_row(table.headings):  # It may be a later row, of a class called "image".
        table = open_table(path, encoding=layout.encoding)
    is_headless = _is_a_row(table.headings)
    columns = {
        str(number + 1) if is_headless else heading or f"#{number + 1}": [heading] * is_headless
        for number, heading in enumerate(table.headings)
    }
    for block in dataclasses.replace(table, headings=[*columns]).blocks():
        for heading, cells in block.items():
            columns[heading] += cells.to_pylist()
        check_count(len(columns[heading]), path)
    words = [cells for cells in [*columns.values()][1:] if not all(map(str.isdecimal, cells))]
    if is_headless and table.delimiter == " " and len(words) > 1 and not layout.label_column:
        raise InputError(
            f"{path} has several words after each file, which may be one label or several columns. "
            "Put a comma after each file, or give the number of the labels' column as "
            "`label_column`."
        )
    return {clean(heading): cells for heading, cells in columns.items() if any(cells)}


def _is_a_row(cells: Sequence[str]) -> bool:
    return any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells)


def _file_heading(columns: Columns, finder: Finder, layout: Layout, path: Path) -> str:
    """Returns the first usual heading under which images are found, or else the only other."""
    if layout.file_column:
        return require_heading("`file_column`", layout.file_column, columns, path)
    usual = find_headings(columns, FILES)
    named = [h for h, cells in columns.items() if cells[0].lower().endswith(IMAGE_SUFFIXES)]
    # A row's number may happen to be a file's id too, so whole names go first.
    for heading in sorted(
        dict.fromkeys([*usual, *named]), key=lambda h: normalise_heading(h) == "id"
    ):
        if finder.share_found(columns[heading]):
            return heading
    distinct = (h for h, cells in columns.items() if 2 * len(set(cells)) > len(cells))
    found = [heading for heading in distinct if finder.share_found(columns[heading]) > 0.5]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"The files in {path} could be {some_of(found)}. Give `file_column`.")
    likeliest = [*named, *usual, *columns][0]
    raise InputError(
        f"None of the images in {path} are in {finder.folder} or below it: its column {likeliest} "
        f"begins with {columns[likeliest][0][:_SHOWN]!r}. Name their folder with `images`, or the "
        "column of files with `file_column`."
    )


def _optional_headings(columns: Columns, layout: Layout, path: Path) -> dict[str, str]:
    found = {key: h for key in ("split", "group", "unit") for h in find_headings(columns, [key])}
    found = {key: h for key, h in found.items() if not table_labels.is_a_class(h, columns)}
    for heading, cells in columns.items():
        splits = name_splits(distinct := {*cells})
        if splits.keys() == distinct and len({*splits.values()}) > 1:
            found = {"split": heading} | found
    if layout.unit_heading:
        unit = require_heading("`unit_column`", layout.unit_heading, columns, path)
        found = {key: heading for key, heading in found.items() if heading != unit} | {"unit": unit}
    return {
        key: h
        for key, h in found.items()
        if normalise_heading(h) != normalise_heading(layout.label_column or "")
    }


def _labels(
    columns: Columns, others: Columns, file: str, layout: Layout, path: Path
) -> tuple[list[str], list[str]]:
    """Returns the headings of the label columns, and each row's label, which may be empty."""
    if layout.label_column:
        headings = [require_heading("`label_column`", layout.label_column, columns, path)]
    elif len(headings := table_labels.label_headings(others, path)) > 1:
        marks = {heading: columns[heading] for heading in headings}
        return headings, table_labels.marked_classes(marks, columns[file], path)
    else:
        table_labels.refuse_lists(columns[headings[0]], headings[0], path)
    return headings, [clean(cell) for cell in columns[headings[0]]]


def _parse_split(name: str, known: Mapping[str, str], file: str, path: Path) -> str:
    if name not in known:
        raise InputError(
            f"{path} gives {file} the split {name!r}. Use train, validation, calibration or test. "
            "Beside test, a further test set is called test_NAME."
        )
    return known[name]


def tables_in(root: Folder) -> list[Path]:
    """Returns the tables near the top of `root`, apart from a competition's sample submission."""
    tables = files_near_the_top(root, _SUFFIXES)
    return [file for file in tables if "submission" not in file.name.lower()]


def files_near_the_top(root: Folder, suffixes: Sequence[str]) -> list[Path]:
    near = (f for f in root.walk() if len(f.path.parts) < len(root.path.parts) + _DEEPEST)
    files = (file for f in near for file in f.other_files if file.suffix.lower() in suffixes)
    return [file for file in files if file.is_file()]


def hint_at_unread_labels(root: Folder) -> str:
    """Names the files that may hold labels in a form that ensmix does not read."""
    files = files_near_the_top(root, _UNREAD_SUFFIXES)
    names = [name_of(file, root.path) for file in files if not _NOT_LABELS.search(file.name)]
    return (
        f" The labels may be in {some_of(names, 3)}, which ensmix does not read from a folder. "
        "Write them into a CSV of file and label."
    ) * bool(names)


def list_tables(root: Folder, layout: Layout) -> Listing:
    """Lists a folder's tables. Each split may have one, as told by its name or its folder's."""
    tables = tables_in(root)
    if not 0 < len(tables) <= _MOST_TABLES:
        raise InputError(
            f"{root.path} holds {len(tables)} tables. Give the table of labels itself."
        )
    has_images = {folder.path for folder in root.walk() if folder.count}
    found: dict[str, tuple[Path, Listing]] = {}
    failures: dict[Path, InputError] = {}
    for table in tables:
        split = split_of(table, root.path, tables)
        home = table.parent if table.parent in has_images else root.path
        try:
            listing = list_table(table, layout, root.path, home, split)
        except EncodingError:
            raise
        except InputError as error:
            failures[table] = error
            continue
        if split in found:
            raise InputError(f"Both {found[split][0]} and {table} label images. Give one of them.")
        found[split] = table, listing
    if "train" not in found and failures:
        raise failures[min(failures, key=lambda table: split_of(table, root.path) != "train")]

    photos: list[Photo] = []
    notes = [f"{name_of(t, root.path)} is left out. {e}" for t, e in failures.items()]
    for table, listing in found.values():
        if "train" in found and not _is_labelled_alike(listing, found["train"][1]):
            notes.append(f"{name_of(table, root.path)} lacks the training labels, and is left out.")
        else:
            photos += listing.photos
            notes += listing.notes
    used = some_of([name_of(table, root.path) for table, _ in found.values()])
    return Listing(photos, [f"The labels are read from {used}.", *dict.fromkeys(notes)])


def _is_labelled_alike(listing: Listing, training: Listing) -> bool:
    """A competition's test table has no labels, but may have another column of 0 and 1."""
    its, trained = ({photo.label for photo in each.photos} for each in (listing, training))
    return bool(its & trained and listing.labelled_by & training.labelled_by)


def split_of(table: Path, root: Path, tables: Sequence[Path] = ()) -> str:
    """Tells a table's split by its name or its folder's. Beside it are the other `tables`."""

    def names_of(path: Path) -> list[str]:
        stem = re.sub(r"-\d+(-of-.*)?$", "", path.stem)  # A shard's number.
        return [*path.relative_to(root).parts[:-1], stem]

    exact = name_splits(name for path in tables for name in names_of(path))
    outermost = next(filter(None, map(exact.get, names_of(table))), "")
    if outermost.startswith("test_"):
        return outermost
    return next(filter(None, map(split_in, names_of(table)[::-1])), "train")
