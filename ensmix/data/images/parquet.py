"""Parquet files as the Hugging Face hub keeps them: a table that holds each image's bytes."""

import bisect
import collections
import contextlib
import functools
import itertools
import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ensmix.core.errors import InputError, some_of
from ensmix.data.images.listing import Layout, Listing, check_count, image_heading, name_of
from ensmix.data.images.names import split_in
from ensmix.data.images.table_labels import LABELS
from ensmix.data.images.tables import list_columns, split_of
from ensmix.io.delimited import find_headings
from ensmix.io.pictures import Content, Embedded, content_of

SUFFIX = ".parquet"
_ROWS_AT_ONCE, _BUFFER_BYTES = 16, 2**20
_BATCHES_KEPT = 80  # Enough for the threads that read neighbouring rows.


def list_parquet(files: Sequence[Path], layout: Layout, root: Path) -> Listing:
    """Lists the rows of all the shards. A file's name, or its folder's, gives its split."""
    files, notes = _shards_of_one_set(files, root)
    columns: dict[str, list[str]] = {}
    images: dict[str, Content] = {}
    reader, count = _Reader(), 0
    for file in files:
        with _reading(file), pq.ParquetFile(file) as shard:
            check_count(count := count + (rows := shard.metadata.num_rows), root)
            held = [field.name for field in shard.schema_arrow if _holds_images(field.type)]
            own = _text_columns(shard, layout, file)
        if not find_headings(own, ["split"]):
            own["split"] = [split_of(file, root, files) if len(files) > 1 else "train"] * rows
        for heading in {**columns, **own}:
            cells = columns.setdefault(heading, [""] * (count - rows))
            cells += own.get(heading, [""] * rows)
        if of_images := image_heading(held, layout, file):
            read, name = functools.partial(reader.read, file, of_images), name_of(file, root)
            images |= {f"{name}[{row}]": Embedded(file, row, read) for row in range(rows)}
    if not count or len(images) not in (0, count):
        raise InputError(f"{some_of([*map(str, files)], 2)} has no images. Give files that do.")
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    listing = list_columns(columns, files[0], layout, root, root, images=images or None)
    return Listing(listing.photos, [*notes, *listing.notes])


def has_images(file: Path) -> bool:
    with _reading(file):
        return any(map(_holds_images, pq.read_schema(file).types))


def _shards_of_one_set(files: Sequence[Path], root: Path) -> tuple[list[Path], list[str]]:
    named = [file for file in files if any(map(split_in, file.relative_to(root).parts))]
    kept = named or [*files]
    sets = {tuple(p for p in f.relative_to(root).parent.parts if not split_in(p)) for f in kept}
    if len(sets) > 1:
        folders = some_of(sorted("/".join(parts) or "." for parts in sets))
        raise InputError(f"{root} has parquet files in {folders}. Give one of those folders.")
    others = [name_of(file, root) for file in files if file not in kept]
    return kept, [f"These files are of no split, and are left out: {some_of(others)}."] * bool(
        others
    )


def _holds_images(kind: pa.DataType) -> bool:
    is_cell = pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
    return is_cell or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _text_columns(shard: pq.ParquetFile, layout: Layout, file: Path) -> dict[str, list[str]]:
    """Reads the plain columns. The hub's metadata names the classes, and -1 is no label there."""
    schema = shard.schema_arrow
    plain = [f.name for f in schema if not (_holds_images(f.type) or pa.types.is_nested(f.type))]
    labels = find_headings(schema.names, [layout.label_column] if layout.label_column else LABELS)
    if labels and not {*labels} & {*plain}:
        raise InputError(
            f"The column {labels[0]} of {file} holds lists, and ensmix takes one class for each "
            "image. Add a column of one class each, and name it with `label_column`."
        )
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features, table = about.get("info", {}).get("features", {}), shard.read(plain)
    columns = {}
    for heading in (heading for heading in plain if not heading.startswith("__index")):
        cells = table[heading].cast(pa.string()).fill_null("").to_pylist()
        if names := features.get(heading, {}).get("names"):
            name_by_number = {str(number): name for number, name in enumerate(names)} | {"-1": ""}
            cells = [name_by_number.get(cell, cell) for cell in cells]
        columns[heading] = cells
    return columns


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {file} as parquet. If it is only a pointer, fetch it with `git lfs pull` "
            "or `hf download`."
        ) from error


class _Reader:
    """Reads cells in about their order, and holds only the last few batches of rows."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept = collections.OrderedDict[tuple[Path, int], list]()
        self._streams: dict[Path, tuple[int, Iterator[tuple[int, list]]]] = {}

    def read(self, file: Path, heading: str, row: int) -> bytes:
        wanted = file, row // _ROWS_AT_ONCE
        with self._lock, _reading(file):
            if wanted not in self._kept:
                self._advance(file, heading, wanted[1])
            cell = self._kept[wanted][row % _ROWS_AT_ONCE]
        if isinstance(cell, dict) and not cell["bytes"] and cell.get("path"):
            return content_of(file.parent / cell["path"])
        return (cell["bytes"] if isinstance(cell, dict) else cell) or b""

    def _advance(self, file: Path, heading: str, wanted: int) -> None:
        """Reads on from where it stopped or, if that is past the batch, from an earlier place."""
        number, stream = self._streams.pop(file, (wanted + 1, iter(())))
        if not 0 < wanted - number <= _BATCHES_KEPT:
            stream = _batches(file, heading, max(0, wanted - _BATCHES_KEPT // 2))
        for number, cells in stream:
            self._kept[file, number] = cells
            if len(self._kept) > _BATCHES_KEPT:
                self._kept.popitem(last=False)
            if number == wanted:
                break
        self._streams = dict([*self._streams.items()][-1:]) | {file: (wanted, stream)}


def _batches(file: Path, heading: str, first: int) -> Iterator[tuple[int, list]]:
    """Yields the numbered batches of a column, from `first` on. It skips whole row groups."""
    with pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False) as shard:
        groups = range(shard.num_row_groups)
        starts = [0, *itertools.accumulate(shard.metadata.row_group(n).num_rows for n in groups)]
        group = bisect.bisect(starts, first * _ROWS_AT_ONCE) - 1
        batches = (
            batch
            for number in groups[group:]
            for batch in shard.iter_batches(_ROWS_AT_ONCE, [number], [heading], use_threads=False)
        )
        every = itertools.chain.from_iterable(batch[0].to_pylist() for batch in batches)
        cells = itertools.islice(every, first * _ROWS_AT_ONCE - starts[group], None)
        yield from enumerate(iter(lambda: [*itertools.islice(cells, _ROWS_AT_ONCE)], []), first)
