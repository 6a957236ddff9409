"""The one check of an array's shape, channels and range, however the array was given."""

import numpy as np

from ensmix.core.errors import InputError

_CHANNELS = (1, 3, 4)
# Resizing leaves a few floats a little out of range.
_ROUNDING, _OVERSHOOT, _MOST_OVERSHOOTING = 0.02, 0.2, 0.05
_BRIGHTEST_NORMALISED = 16


def as_images(array: np.ndarray, origin: str, *, is_stack: bool = False) -> np.ndarray:
    """Returns `[N, H, W]` or `[N, H, W, channels]` in uint8, or in uint16 for grey of 16 bits.

    The array is one image or a stack, with its channels last or, as in PyTorch, first.
    """
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3, 4) or not array.size:
        raise InputError(
            f"{origin} is not an image: it holds {array.dtype} of shape {array.shape}. Give "
            "numbers as [H, W], [H, W, channels], or a stack of either."
        )
    is_one = array.ndim == 2 or (array.ndim == 3 and not is_stack and _is_one(array, origin))
    images = array[None] if is_one else array
    if images.ndim == 4 and images.shape[3] not in _CHANNELS:
        images = images.transpose(0, 2, 3, 1)
    if images.ndim == 4 and images.shape[3] not in _CHANNELS:
        raise InputError(
            f"{origin} has the shape {array.shape}, which has no 1, 3 or 4 channels. Give "
            "[N, H, W, channels] or [N, channels, H, W]."
        )
    return _in_range(images[..., 0] if images.shape[3:] == (1,) else images, origin)


def _is_one(array: np.ndarray, origin: str) -> bool:
    """Tells one image of three axes from a stack of grey ones."""
    first, second, third = array.shape
    is_opaque = first == 4 and array[3].min() == array[3].max() >= array[:3].max()
    if third in _CHANNELS or first == 3 or is_opaque:
        return True
    if first == 4 or first == second != third:
        one = "one RGBA image with its channels first" if first == 4 else f"{third} as [H, W, N]"
        raise InputError(
            f"{origin} has the shape {array.shape}, which may be {first} grey images, or {one}. "
            "Give grey images as [N, H, W, 1], and one image as [H, W, channels]."
        )
    return False


def _in_range(images: np.ndarray, origin: str) -> np.ndarray:
    """Scales to uint8, but only if the values lie in one of the usual ranges."""
    if images.dtype == np.uint8 or (images.dtype == np.uint16 and images.ndim == 3):
        return images  # A model knows its own white level for 16 bits.
    low, high = float(images.min()), float(images.max())
    is_float = images.dtype.kind in "bf"
    white = 1 if is_float and high <= 1 + _OVERSHOOT else 255
    outside = np.mean((images < -_ROUNDING * high) | (images > (1 + _ROUNDING) * white))
    is_in_range = -_OVERSHOOT * white <= low and high <= (1 + _OVERSHOOT) * white
    is_normalised = is_float and 1 + _OVERSHOOT < high < _BRIGHTEST_NORMALISED
    is_divided_twice = 0 < high * 255 <= 1 + _ROUNDING
    is_in_range &= not is_divided_twice
    if not is_in_range or outside > _MOST_OVERSHOOTING or (is_normalised and (images % 1).any()):
        raise InputError(
            f"{origin} has values from {low:.3g} to {high:.3g}. Give pixels from 0 to 255, or "
            "floats from 0 to 1, and do not normalise them."
        )
    return np.rint(images * (255 / white)).clip(0, 255).astype(np.uint8)
