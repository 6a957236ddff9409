"""Reads what a compiled program does from XLA's text of it."""

import dataclasses
import math
import re
from collections.abc import Iterator
from typing import Self

import jax

COLLECTIVES = ("all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-permute")

_LINE = re.compile(
    r" +(?:ROOT )?%(?P<name>\S+) = (?P<shape>.+?) (?P<opcode>[a-z][\w-]*)\((?P<operands>[^)]*)\)"
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(?P<bits>\d+)\w*)\[(?P<sides>[\d,]*)\]")


@dataclasses.dataclass(frozen=True)
class Instruction:
    kind: str
    """Its opcode, or the library routine that it calls."""
    text: str
    is_top_level: bool
    """Whether it is outside every loop and every fused kernel."""
    most_values: int
    """The size of the largest array that it makes."""
    bytes_moved: int
    """The size of its operands and its results."""


@dataclasses.dataclass(frozen=True)
class Program:
    """What one device runs. The figures are counts, and say nothing certain about time."""

    instructions: list[Instruction]
    temporary_bytes: int

    @classmethod
    def of(cls, compiled: jax.stages.Compiled) -> Self:
        memory, text = compiled.memory_analysis(), compiled.as_text()
        assert memory is not None
        assert text is not None
        return cls([*_instructions(text)], memory.temp_size_in_bytes)

    def having(self, *kinds: str) -> list[Instruction]:
        return [found for found in self.instructions if found.kind in kinds]

    @property
    def convolutions(self) -> list[Instruction]:
        return [found for found in self.instructions if found.kind.startswith("__cudnn$conv")]

    @property
    def kernels(self) -> list[Instruction]:
        """Lists the kernels that XLA writes itself, outside loops."""
        return [found for found in self.having("fusion") if found.is_top_level]


def _instructions(text: str) -> Iterator[Instruction]:
    sizes: dict[str, int] = {}
    is_top_level = False
    for line in text.splitlines():
        if line.endswith("{") and not line.startswith(" "):
            is_top_level = line.startswith("ENTRY")
        if not (found := _LINE.match(line)):
            continue
        arrays = [
            (math.prod(map(int, re.findall(r"\d+", array["sides"]))), int(array["bits"] or 8))
            for array in _ARRAY.finditer(found["shape"])
        ]
        sizes[found["name"]] = written = sum(values * bits // 8 for values, bits in arrays)
        read = sum(sizes[name] for name in re.findall(r"%([\w.-]+)", found["operands"]))
        routine = re.search(r'custom_call_target="([^"]+)"', line)
        yield Instruction(
            kind=routine[1] if routine else found["opcode"].removesuffix("-start"),
            text=line.strip(),
            is_top_level=is_top_level,
            most_values=max((values for values, _ in arrays), default=0),
            bytes_moved=read + written,
        )
