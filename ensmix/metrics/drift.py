"""Tests whether a batch of unlabelled images is like the held-out ones, by Mann and Whitney's test.

A network hardly notices some changes, such as less light, so the pixels are measured too.
"""

import math
from collections.abc import Mapping, Sized
from statistics import NormalDist
from typing import Any

import numpy as np

FALSE_ALARMS = 0.01
"""The highest rate of alarms that chance alone should raise, over all the tests together."""
_SIGNS = {
    "distance": (0.1, None, "further from the training images"),
    "confidence": (0.1, "harder for the model", None),
    "brightness": (0.15, "darker", "brighter"),
    "sharpness": (0.15, "more blurred", "sharper or noisier"),
}
"""The least change in a trait's mean rank that matters, and what a fall and a rise are called."""
_LIMIT = -NormalDist().inv_cdf(FALSE_ALARMS / 7)  # Six signs, and the unfamiliar share.
_LEAST_EXCESS_OF_UNFAMILIAR = 0.04
_MOST_IMAGES_MEASURED = 2000


def pixel_traits(images: np.ndarray) -> dict[str, np.ndarray]:
    grey = images.mean(axis=-1, dtype=np.float32)
    steps = sum(np.abs(np.diff(grey, 2, axis)).sum(axis=(1, 2)) for axis in (1, 2)) / grey[0].size
    return {"brightness": grey.mean(axis=(1, 2)), "sharpness": steps / (grey.std(axis=(1, 2)) + 1)}


def usual_pixels(images: Any) -> dict[str, list[float]]:
    """Returns the percentiles of each of the `pixel_traits`, over a model's held-out images."""
    rows = range(0, len(images), -(-len(images) // _MOST_IMAGES_MEASURED))
    each = [pixel_traits(images[row][None]) for row in rows]
    usual = {name: percentiles(np.concatenate([one[name] for one in each])) for name in each[0]}
    return {name: values.tolist() for name, values in usual.items()}


def percentiles(values: np.ndarray) -> np.ndarray:
    """Returns 100 percentiles, which are all that is kept of a trait's held-out values."""
    return np.percentile(values, np.arange(0.5, 100)) if len(values) else values


def differences(
    usual: Mapping[str, Sized], traits: Mapping[str, np.ndarray], held_out: int
) -> list[str]:
    """Describes how images with these `traits` clearly differ from the `usual` percentiles."""
    found = []
    for name, (least, fall, rise) in _SIGNS.items():
        if len(known := np.asarray(usual.get(name, ()))):
            below, up_to = (known.searchsorted(traits[name], side) for side in ("left", "right"))
            change = (below + up_to).mean() / (2 * len(known)) - 0.5
            spread = math.sqrt((1 / len(below) + 1 / held_out) / 12)
            if abs(change) > max(least, _LIMIT * spread):
                found.append(rise if change > 0 else fall)
    return [word for word in found if word]


def has_many_unfamiliar(share: float, expected: float, count: int, held_out: int) -> bool:
    """Tests the share of unfamiliar images, since a few of them hardly move a mean rank.

    The arcsine stabilises the variance of a share.
    """
    rise = math.asin(math.sqrt(share)) - math.asin(math.sqrt(max(expected, 1 / (held_out + 1))))
    spread = math.sqrt((1 / count + 1 / held_out) / 4)
    return share > expected + _LEAST_EXCESS_OF_UNFAMILIAR and rise > _LIMIT * spread
