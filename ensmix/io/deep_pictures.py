"""Images of more than 8 bits. A file seldom says how much of its range is in use."""

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from PIL import Image, ImageFile

from ensmix.core.dataset import Levels

_GREY_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
_USUAL_WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))
_OUTLIERS = 0.001  # Such as a sensor's hot pixels.
_VALUES_SAMPLED = 2**18
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def grey_values(image: Image.Image) -> np.ndarray | None:
    return np.asarray(image, np.float32) if image.mode in _GREY_MODES else None


def colour_values(
    image: ImageFile.ImageFile, reopen: Callable[[], AbstractContextManager[ImageFile.ImageFile]]
) -> np.ndarray | None:
    """Returns the values `[H, W, 3]`, if the image is not yet loaded and has 16 bits a colour.

    Pillow keeps only the high bytes. Told that the bytes are in the other order, it keeps the low.
    """
    tiles = []
    for tile in image.tile:
        mode, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if not (match := re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(mode))):
            return None
        swapped = match[1] + _OTHER_ORDER[match[2]]
        tiles.append(tile._replace(args=(swapped, *rest) if rest else swapped))
    if not tiles:
        return None
    with reopen() as again:
        again.tile = tiles
        return (256 * np.asarray(image, np.float32) + np.asarray(again))[..., :3]


def span_of(values: np.ndarray) -> tuple[float, float]:
    """Returns the darkest and the brightest value, ignoring a few outliers."""
    some = values.ravel()[:: 1 + 2 * (values.size // _VALUES_SAMPLED)]
    some = some[np.abs(some) < 1e30]  # Beyond that, or as NaN, a float means "no data".
    low, high = np.quantile(
        some if len(some) else [0], [_OUTLIERS, 1 - _OUTLIERS], method="nearest"
    )
    return float(low), float(high)


def levels_for(low: float, high: float) -> tuple[float, float]:
    """Returns a usual range, such as 12 bits', if the values fill half of it; else their own."""
    white = next((white for white in _USUAL_WHITES if high <= white), np.inf)
    if low >= 0 and (high - low >= white / 2 or low == high) and white < np.inf:
        return 0.0, float(white)
    return low, high if high > low else low + 1


def to_eight_bits(values: np.ndarray, levels: Levels, *, is_float: bool) -> Image.Image:
    if levels == "full":
        values = np.nan_to_num(values)
        black, white = 0.0, max(1 if is_float else 65535, values.max())
    else:
        black, white = levels_for(*span_of(values)) if levels == "own" else levels
        values = np.nan_to_num(values, nan=black)
    scaled = (values.clip(black, white) - black) * (255 / (white - black))
    return Image.fromarray(np.rint(scaled).astype(np.uint8))
