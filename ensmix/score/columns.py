"""The columns of a CSV of predictions, as numbers. Only a few are ever held as text."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensmix.core.errors import InputError
from ensmix.io.delimited import CsvTable
from ensmix.metrics.predictions import pieces

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|^-[iI]nf$"
_TOTAL = re.compile(r"((grand )?(totals?|sum|mean|average|avg|overall):?)?", re.IGNORECASE)
_SAMPLED = 1000


@dataclasses.dataclass(frozen=True)
class Words:
    """A column of text, as its distinct values and which one each row has."""

    distinct: list[str]
    of_row: np.ndarray

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        encoded = cells.dictionary_encode()
        return cls(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


class Columns:
    def __init__(self, table: CsvTable, label: str, as_words: Sequence[str]) -> None:
        """Reads the table, keeping `as_words` as text too. A last row of totals is left out."""
        self.path: Path = table.path
        self.headings = [heading for heading in table.headings if heading and heading != label]
        if not self.headings:
            raise InputError(f"{self.path} has only labels. Give a column for each class.")
        self._position = {heading: number for number, heading in enumerate(self.headings)}
        self._not_numbers: dict[str, tuple[int, str]] = {}
        content = bytearray()  # It grows in place, where joining arrays would double the memory.
        self.count = 0
        kept: dict[str, list[pa.Array]] = {heading: [] for heading in (label, *as_words)}
        for block in table.blocks():
            content += self._convert_block(block).T.tobytes()
            self.count += len(block[label])
            for heading, parts in kept.items():
                parts.append(pa.concat_arrays([block[heading]]))  # A slice would hold its block.

        texts = {heading: pa.concat_arrays(parts) for heading, parts in kept.items()}
        last, others = texts[label][-1].as_py(), texts[label][:-1]
        is_a_class = last in self._position or pc.any(pc.equal(others, last)).as_py() is not False
        self.total = last if _TOTAL.fullmatch(last) and not is_a_class else None
        self.count -= self.total is not None
        self.words = {heading: Words.of(text[: self.count]) for heading, text in texts.items()}
        self._values = np.frombuffer(content).reshape(-1, len(self.headings))[: self.count]
        self.sampled = slice(None, None, 1 + self.count // _SAMPLED)
        self._sample = self._values[self.sampled].T.copy()

    def sample(self, *headings: str) -> np.ndarray:
        """Returns some rows of these columns, `[columns, rows]`, with NaN for non-numbers."""
        return self._sample[[self._position[heading] for heading in headings]]

    def is_numeric(self, heading: str) -> bool:
        return heading not in self._not_numbers or np.isnan(self.sample(heading)).mean() <= 0.5

    def has_fractions(self, heading: str) -> bool:
        values = self.sample(heading)
        return bool((values[np.isfinite(values)] % 1).any())

    def column(self, heading: str) -> np.ndarray:
        self._check_numbers([heading])
        return self._values[:, self._position[heading]].copy()

    def take(self, headings: Sequence[str]) -> np.ndarray:
        """Returns `[rows, columns]`. It reuses all the columns' memory, so it works only once."""
        self._check_numbers(headings)
        chosen = [self._position[heading] for heading in headings]
        values = self._values.ravel()[: self.count * len(chosen)].reshape(self.count, -1)
        for rows in pieces(self._values):
            values[rows] = self._values[rows, chosen]
        return values

    def _check_numbers(self, headings: Sequence[str]) -> None:
        for heading in headings:
            row, value = self._not_numbers.get(heading, (self.count, ""))
            if row < self.count:
                raise InputError(
                    f"The column {heading!r} of {self.path} has {value[:40]!r}, which is not a "
                    f"number, in row {row} (counted from 0). Mend that row or, if the column is "
                    "not a class, name the classes with `class_columns`."
                )

    def _convert_block(self, block: dict[str, pa.Array]) -> np.ndarray:
        """Converts a block to `[columns, rows]` at once: column by column would be slow."""
        values = np.empty((len(self.headings), len(block[self.headings[0]])))
        together = [heading for heading in self.headings if heading not in self._not_numbers]
        numbers = _as_numbers(pa.concat_arrays([block[h] for h in together])) if together else None
        if numbers is not None:
            values[[self._position[h] for h in together]] = numbers.reshape(len(together), -1)
        for heading in self.headings if numbers is None else self._not_numbers:
            values[self._position[heading]] = self._numbers(heading, block[heading])
        return values

    def _numbers(self, heading: str, cells: pa.Array) -> np.ndarray:
        if (numbers := _as_numbers(cells)) is not None:
            return numbers
        is_number = pc.match_substring_regex(_normalise_numbers(cells), _NUMBER)
        first = pc.index(is_number, False).as_py()
        self._not_numbers.setdefault(heading, (self.count + first, cells[first].as_py()))
        return np.asarray(_as_numbers(pc.if_else(is_number, cells, "nan")))


def _as_numbers(cells: pa.Array) -> np.ndarray | None:
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy()
    with contextlib.suppress(pa.ArrowInvalid):
        divisor = np.where(pc.ends_with(cells, "%").to_numpy(zero_copy_only=False), 100, 1)
        return _normalise_numbers(cells).cast(pa.float64()).to_numpy() / divisor
    return None


def _normalise_numbers(cells: pa.Array) -> pa.Array:
    """Normalises numbers. A comma is a decimal point, as no probability or logit has thousands."""
    text = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\N{MINUS SIGN}", "-")
    return pc.utf8_rtrim(text, "% \xa0\u202f")
