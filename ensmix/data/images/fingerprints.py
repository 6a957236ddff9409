"""Recognises the photos that a model learned from, also if they were saved again.

A photo's fingerprint says on which side of 64 fixed planes its coarse edges lie (Charikar 2002).
Eight bytes are far too few to make a picture from.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from ensmix.data.images.edges import STEEPNESS, turned
from ensmix.metrics.neighbours import normalise_rows

_BITS = 64
_WIDEST, _NARROWEST = 8, 4
_FALSE_MATCHES = 0.03
_MOST_TRIED = 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fingerprints:
    digests: np.ndarray
    """The uint64 digests of the photos' files."""
    has_every_digest: bool
    units: np.ndarray
    """The names of the photos' units. An export has none."""
    bits: np.ndarray
    """The uint64 fingerprints, sorted, so that their order tells nothing."""
    middle: np.ndarray
    """The places of the planes, each of which halves the photos."""
    radius: int
    """The most bits in which a copy differs. It is less for photos that are much alike."""

    @classmethod
    def of(
        cls, edges: np.ndarray, digests: np.ndarray, units: np.ndarray, names: list[str]
    ) -> Self:
        """`units` has each photo's number, and `names` the names that the user gave to any."""
        middle = np.median(_heights(edges), axis=0)
        bits, tried = _bits(edges, middle), range(0, len(edges), -(-len(edges) // _MOST_TRIED))
        ways = _bits_however_turned(edges[tried], middle)
        gaps = [_gap(way, bits[units != units[row]]) for row, way in zip(tried, ways, strict=True)]
        return cls(
            digests=np.unique(digests),
            has_every_digest=True,
            units=np.array(sorted(set(names) - {""}), str),
            bits=np.unique(bits),
            middle=middle,
            radius=min(_WIDEST, int(np.quantile(gaps, _FALSE_MATCHES, method="lower")) - 1),
        )

    @classmethod
    def of_digests(cls, digests: Iterable[str], *, has_every_digest: bool) -> Self:
        """Makes a record that recognises only the very same files."""
        return cls(
            digests=np.array([int(digest, 16) for digest in digests], np.uint64),
            has_every_digest=has_every_digest,
            units=np.array([], str),
            bits=np.array([], np.uint64),
            middle=np.zeros(_BITS, np.float32),
            radius=-1,
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arrays[field.name] for field in dataclasses.fields(cls)})

    @property
    def finds_copies(self) -> bool:
        """Whether it can be relied on to recognise a photo that was saved again."""
        return bool(self.radius >= _NARROWEST)

    def chance_matches(self, count: int) -> float:
        """Returns about the most of `count` new photos that chance would have it recognise."""
        return 2 + 2 * _FALSE_MATCHES * count

    def recognise(self, edges: np.ndarray, digests: np.ndarray, names: list[str]) -> np.ndarray:
        """Returns whether each photo is one of these, a copy of one, or of one of their units."""
        is_known = np.isin(digests, self.digests) | np.isin(names, self.units)
        if self.radius < 0:
            return is_known
        gaps = [_gap(ways, self.bits) for ways in _bits_however_turned(edges, self.middle)]
        return is_known | (np.array(gaps) <= self.radius)


def _heights(edges: np.ndarray) -> np.ndarray:
    # RandomState's stream is frozen, so the planes are the same under every version of NumPy.
    planes = np.random.RandomState(0).normal(size=(len(STEEPNESS), _BITS)).astype(np.float32)
    return normalise_rows(edges * STEEPNESS) @ planes  # Finer edges tell more photos apart.


def _bits(edges: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return np.packbits(_heights(edges) > middle, axis=1).view("<u8")[:, 0]


def _bits_however_turned(edges: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return np.transpose([_bits(way, middle) for way in turned(edges)])


def _gap(ways: np.ndarray, known: np.ndarray) -> int:
    """Returns the fewest bits in which any of one photo's fingerprints differs from a known one."""
    return int(np.bitwise_count(ways[:, None] ^ known[None]).min(initial=_BITS))
