"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ensmix.core.errors import InputError, nearest, some_of
from ensmix.io.paths import DEFAULT_ENCODING, decoding, not_text

MOST_BYTES = 2 * 10**9
_DELIMITERS = ",;\t|"
_LINES_ABOVE_A_HEADER = 30
_BYTES_AT_ONCE = 2**21
_BYTES_LOOKED_AT = 2**25  # To find the header.
_OTHER_KINDS = {
    "is an archive. Unpack it, and give what it holds": ".zip .tar .gz .tgz .bz2 .xz .7z .rar",
    "is not a CSV. Save it as one": ".xlsx .xls .ods .numbers .json .jsonl .parquet .xml",
}


@dataclasses.dataclass(frozen=True)
class CsvTable:
    path: Path
    headings: Sequence[str]
    """The heading of each column, which is empty if the column has none."""
    delimiter: str
    source: Path | pa.Buffer
    """The content of a small file, or the path of a large one, which is read again in pieces."""
    encoding: str | None
    lines_to_skip: int

    def blocks(self) -> Iterator[dict[str, pa.Array]]:
        """Yields blocks of rows as trimmed text by heading, less empty rows and unnamed columns."""
        is_empty = True
        for block in _parse_blocks(self):
            cells, width = _trim(pa.concat_arrays(block.columns)), len(self.headings)
            is_filled = pc.binary_length(cells).to_numpy().reshape(width, -1).any(axis=0)
            if rows := int(is_filled.sum()):
                is_empty, cells = False, cells.filter(np.tile(is_filled, width))
                yield {h: cells.slice(n * rows, rows) for n, h in enumerate(self.headings) if h}
        if is_empty:
            raise InputError(f"{self.path} has a header but no rows. Add a row for each example.")


def open_table(path: Path, *expected: Collection[str], encoding: str | None = None) -> CsvTable:
    """Finds the header, helped by `expected`, which has the usual headings of each column."""
    start, is_whole = _read_start(path)
    with decoding(encoding, path):
        decoder = codecs.getincrementaldecoder(encoding or DEFAULT_ENCODING)()
        text = decoder.decode(start, final=is_whole).removeprefix("\ufeff")
    if "\0" in text:  # No table holds a NUL, but UTF-16 does if it is read as anything else.
        raise not_text(encoding, path)
    headings, delimiter, lines = _find_header(text, expected, path)
    named = [heading for heading in headings if heading]
    for heading in named if len(set(named)) < len(named) else ():
        if named.count(heading) > 1:
            raise InputError(f"{path} has two columns headed {heading!r}. Rename or remove one.")
    if is_whole:
        held = pa.py_buffer(f"{text}\n\n".encode())
        return CsvTable(path, headings, delimiter, held, None, lines)
    return CsvTable(path, headings, delimiter, path, encoding, lines)


def normalise_heading(heading: str) -> str:
    """Returns the same text for "File name", "file_name" and "filename"."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def find_headings(headings: Iterable[str], names: Sequence[str]) -> list[str]:
    """Returns the headings that are among `names`, however spelled, in the order of `names`."""
    rank = {normalise_heading(name): number for number, name in enumerate(names)}
    return sorted(
        (h for h in headings if normalise_heading(h) in rank),
        key=lambda h: rank[normalise_heading(h)],
    )


def has_fractions(cells: Iterable[str]) -> bool:
    return any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)


def require_heading(option: str, name: str, headings: Collection[str], path: Path) -> str:
    """Returns the heading that the user means by `name`, or raises an `InputError`."""
    if name in headings and name:
        return name
    if len(alike := find_headings(filter(None, headings), [name])) == 1:
        return alike[0]
    raise InputError(
        f"{path} has no column {name!r} for {option}. Its columns are "
        f"{some_of([*filter(None, headings)], 12)}. Did you mean {nearest(name, headings)!r}?"
    )


def _trim(column: pa.Array) -> pa.Array:
    """Strips spaces, and quotes that follow a space, which Arrow takes for part of the text."""
    if pc.any(pc.starts_with(column, ' "')).as_py():
        column = pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1")
    return pc.utf8_trim_whitespace(column)


def _read_start(path: Path) -> tuple[bytes, bool]:
    """Returns the first bytes of the file, and whether they are the whole file."""
    for fault, suffixes in _OTHER_KINDS.items():
        if path.suffix.lower() in suffixes.split():
            raise InputError(f"{path} {fault}.")
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            limit = f"the limit is {MOST_BYTES / 1e9:.0f} GB"
            raise InputError(f"{path} has {size / 1e9:.1f} GB, and {limit}. Divide it.")
        with path.open("rb") as file:
            start = file.read(_BYTES_LOOKED_AT if size else -1)  # A pipe can be read only once.
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return start, len(start) >= size


def _find_header(
    text: str, expected: Sequence[Collection[str]], path: Path
) -> tuple[list[str], str, int]:
    """Returns the headings, the delimiter, and the header's line number, from 1.

    The header is the first line with the most expected columns. A title is narrower than the rows.
    """
    known = [set(map(normalise_heading, names)) for names in expected]

    def merit(cells: list[str]) -> tuple[int, int]:
        spelled = set(map(normalise_heading, cells))
        return sum(bool(names & spelled) for names in known), sum(map(bool, cells))

    lines = []
    start = text[:_BYTES_AT_ONCE]
    delimiters = _DELIMITERS if any(d in start for d in _DELIMITERS) else " "  # As numpy.savetxt.
    numbered = enumerate(re.finditer(r"([^\r\n]*)(\r\n?|\n|$)", text), 1)
    for number, line in itertools.islice((n for n in numbered if n[1][1]), _LINES_ABOVE_A_HEADER):
        readings = [(_cells(line[1].removeprefix("# "), d), d, number) for d in delimiters]
        if readings := [reading for reading in readings if len(reading[0]) > 1]:
            best = max(readings, key=lambda reading: merit(reading[0]))
            lines.append((*merit(best[0]), best))
    if not lines:
        raise InputError(
            f"{path} has no header with two or more columns. Name the columns in its first line, "
            "with commas between."
        )
    usual_width = sorted(width for _, width, _ in lines)[len(lines) // 2]
    return max(lines, key=lambda line: (line[0], line[1] >= usual_width - 1, line[1] > 1))[2]


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _parse_blocks(table: CsvTable) -> Iterator[pa.RecordBatch]:
    delimiter, width, ragged = table.delimiter, len(table.headings), []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{delimiter} \t\x1a") and not row.text.startswith("# "):
            ragged.append(
                f"a row of {row.actual_columns} values under {width} headings: {row.text[:80]!r}"
            )
            return "error"
        return "skip"

    names = [str(number) for number in range(width)]
    try:
        source = table.source
        with source.open("rb") if isinstance(source, Path) else pa.BufferReader(source) as stream:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=table.lines_to_skip,
                    encoding=table.encoding or "utf8",
                    block_size=_BYTES_AT_ONCE,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except (pa.ArrowInvalid, UnicodeError) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise not_text(table.encoding, table.path) from error
        raise InputError(
            f"{table.path} has {ragged[0] if ragged else error}. Give every row a value for each "
            f"column, and put quotes around any that contains {delimiter!r}."
        ) from error
