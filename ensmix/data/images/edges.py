"""Compares pictures by their coarse edges, which outlast resizing, compression and brightening."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from ensmix.core.dataset import LazyImages
from ensmix.io.machine import thread_map
from ensmix.metrics.copies import near_copies
from ensmix.metrics.neighbours import Pairs, nearest_pairs, normalise_rows

_SIDE = 16
_GAINS = 2 * np.sin(np.pi / 2 * np.arange(_SIDE, dtype=np.float32) / _SIDE)
STEEPNESS = np.hypot(_GAINS[:, None], _GAINS).ravel()
"""The factor by which taking differences between neighbouring pixels scales each frequency."""
_COPY, _SIMILAR = 0.98, 0.9
_FIXED_CAMERA = 0.6
_IMAGES_AT_ONCE, _PAIRS_AT_ONCE = 64, 1024


def edges_of(images: LazyImages | np.ndarray) -> np.ndarray:
    """Returns the cosine transform of each image's edges, at unit length: `[N, side * side]`."""
    from scipy import fft  # SciPy is slow to import.

    def thumbnails(start: int) -> list[Image.Image]:
        some = images[start : start + _IMAGES_AT_ONCE]
        greys = (Image.fromarray(x[..., 0] if x.shape[-1] == 1 else x).convert("F") for x in some)
        return [grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR) for grey in greys]

    starts = range(0, len(images), _IMAGES_AT_ONCE)
    small = np.concatenate([np.array(part) for part in thread_map(thumbnails, starts)])
    edges = fft.dctn(small, axes=(1, 2), norm="ortho").reshape(len(small), -1) * STEEPNESS
    return edges / np.linalg.norm(edges, axis=1, keepdims=True).clip(1)  # A blank stays short.


def turned(edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the edges of the images in each of the eight ways to mirror and turn a square."""
    square, signs = edges.reshape(-1, _SIDE, _SIDE), np.float32(-1) ** np.arange(_SIDE, dtype="f4")
    for side in (square, square.transpose(0, 2, 1)):
        for mirror in (1, signs, signs[:, None], signs * signs[:, None]):
            yield (side * mirror).reshape(edges.shape)


def copies_among(edges: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the first row that shows each row's picture, perhaps mirrored or turned."""
    sizes = np.abs(edges).reshape(-1, _SIDE, _SIDE)
    however_turned = (sizes + sizes.transpose(0, 2, 1)).reshape(edges.shape)
    later, earlier, _ = nearest_pairs(normalise_rows(however_turned)).at_least(_SIMILAR)
    cosines = np.zeros(len(later))
    for start in range(0, len(later), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        ways, others = turned(edges[later[some]]), edges[earlier[some]]
        cosines[some] = np.max([np.einsum("nd,nd->n", way, others) for way in ways], axis=0)
    # Copies stand apart. Simple pictures, or a fixed camera's, shade into many similar ones.
    pairs = Pairs(later, earlier, cosines)
    similar = near_copies(pairs, labels, (_SIMILAR,))
    stand_apart = similar[later] == similar[earlier]
    return near_copies(Pairs(*(column[stand_apart] for column in pairs)), labels, (_COPY,))


def is_fixed_camera(edges: np.ndarray) -> bool:
    """Returns whether any two of the pictures have much the same edges."""
    return bool(np.square(edges.mean(axis=0)).sum() >= _FIXED_CAMERA)
