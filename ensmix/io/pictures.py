"""Decodes an image file to the pixels that a viewer shows, at the size that a model takes."""

import contextlib
import functools
import io
import stat
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps

from ensmix.core.dataset import Levels
from ensmix.io import deep_pictures


class Embedded(NamedTuple):
    """An image whose file's bytes lie inside a larger file, and are read when they are needed."""

    file: Path
    place: int
    read: Callable[[int], bytes]


Content = Path | Embedded | bytes | np.ndarray
"""A file, its bytes, or uint8 pixels."""

MOST_PIXELS = 170_000_000
"""The largest image that is read: just below the size at which Pillow refuses one."""
_MOST_BYTES = 2 * 10**9
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM", "HEIF")
_PAGED_FORMATS = ("TIFF", "GIF", "PNG", "WEBP")  # A phone's further frames are depth maps.
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableError(ValueError):
    """An image cannot be decoded. The message is only the reason, without the file's name."""


class Picture(NamedTuple):
    pixels: np.ndarray
    span: tuple[float, float] | None = None
    """The darkest and brightest values, if the image has more than 8 bits."""
    has_more_pages: bool = False
    is_nowhere_opaque: bool = False


def decode(
    file: Content, shape: tuple[int, ...], *, crop: bool = False, levels: Levels = "full"
) -> np.ndarray:
    """Returns uint8 pixels of the shape `[H, W, channels]`, with 1 or 3 channels.

    The whole picture is stretched to fit or, with `crop`, its centre is cut out.
    """
    return read(file, shape, crop=crop, levels=levels).pixels


def read(file: Content, shape: tuple[int, ...], *, crop: bool, levels: Levels) -> Picture:
    """Returns the pixels that `decode` gives, with other facts about the file."""
    if isinstance(file, np.ndarray):
        pixels = resize_to_shape(given := Image.fromarray(file), shape, crop=crop)
        return Picture(pixels, is_nowhere_opaque=_is_nowhere_opaque(given))
    file = content_of(file) if isinstance(file, Embedded) else file
    with _open_image(file) as image:
        # A JPEG can be decoded at as little as an eighth of its size, many times as fast.
        if image.format != "HEIF":  # Its draft is a thumbnail, in only some versions.
            image.draft(None, (2 * max(shape[:2]),) * 2)
        is_paged = image.format in _PAGED_FORMATS and getattr(image, "is_animated", False)
        shown, span = _to_eight_bits(image, file, levels)
        shown.load()
        with contextlib.suppress(Exception):  # It turns the image before it meets any damaged tag.
            ImageOps.exif_transpose(shown, in_place=True)
        pixels = resize_to_shape(shown, shape, crop=crop)
        return Picture(pixels, span, is_paged, _is_nowhere_opaque(shown))


def resize_to_shape(
    image: Image.Image, shape: tuple[int, ...], *, crop: bool = False
) -> np.ndarray:
    """Resizes and converts as `decode` does, for an open, upright image of 8 bits."""
    height, width, channels = shape
    shown, profile = _to_plain_colours(image), image.info.get("icc_profile")
    resize = ImageOps.fit if crop else Image.Image.resize
    small = _to_srgb(resize(shown, (width, height), Image.Resampling.BICUBIC), profile)
    return np.asarray(small.convert("L" if channels == 1 else "RGB")).reshape(shape)


def content_of(file: Path | Embedded) -> bytes:
    if isinstance(file, Embedded):
        return file.read(file.place)
    try:
        _check_ordinary(file)
        return file.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from error


def size_of(file: Content) -> tuple[int, int]:
    """Returns the width and the height, reading only the file's header."""
    if isinstance(file, np.ndarray):
        return file.shape[1], file.shape[0]
    with _open_image(content_of(file) if isinstance(file, Embedded) else file) as image:
        return image.size


@functools.cache
def formats() -> tuple[str, ...]:
    """Returns the image formats that this installation can read."""
    Image.init()
    with contextlib.suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _check_ordinary(file: Path) -> None:
    if not stat.S_ISREG((status := file.stat()).st_mode):  # A named pipe would wait for ever.
        raise UnreadableError("it is not an ordinary file")
    if status.st_size > _MOST_BYTES:
        raise UnreadableError(f"it is larger than {_MOST_BYTES // 10**9} GB")


def _why_unknown(content: bytes) -> str:
    if content[4:12] not in _HEIC_BRANDS:
        return "it is not a JPEG, PNG, WebP, BMP or TIFF image" if content else "it is empty"
    return "it is damaged" if "HEIF" in formats() else "HEIC needs `pip install 'ensmix[heic]'`"


@contextlib.contextmanager
def _open_image(file: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    too_large = f"it has more than {MOST_PIXELS // 10**6} megapixels"
    try:
        if isinstance(file, Path):
            _check_ordinary(file)
        source = io.BytesIO(file) if isinstance(file, bytes) else file
        with Image.open(source, "r", formats()) as image:
            if image.width * image.height > MOST_PIXELS:
                raise UnreadableError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableError(too_large) from error
    except Image.UnidentifiedImageError as error:
        content = file if isinstance(file, bytes) else content_of(file)
        raise UnreadableError(_why_unknown(content)) from error
    except MemoryError:  # The file is not at fault.
        raise
    except Exception as error:  # Pillow's decoders raise many kinds for a damaged file.
        reason = getattr(error, "strerror", None) or str(error) or "it is damaged"
        raise UnreadableError(reason) from error


def _to_eight_bits(
    image: ImageFile.ImageFile, file: Path | bytes, levels: Levels
) -> tuple[Image.Image, tuple[float, float] | None]:
    """Returns the image in 8 bits and, if it had more, the span of its values."""
    values = deep_pictures.grey_values(image)
    if values is None and levels != "full":
        values = deep_pictures.colour_values(image, lambda: _open_image(file))
    if values is None:
        return image, None
    shown = deep_pictures.to_eight_bits(values, levels, is_float=image.mode == "F")
    if image.mode == "RGBA":
        shown.putalpha(image.getchannel("A"))
    shown.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return shown, deep_pictures.span_of(values)


def _is_nowhere_opaque(image: Image.Image) -> bool:
    """Such a last band is more likely a measurement, such as infrared, than transparency."""
    return image.mode in ("RGBA", "LA") and image.getchannel("A").histogram()[255] == 0


def _to_plain_colours(image: Image.Image) -> Image.Image:
    """Converts the image to grey, RGB or CMYK. Transparent parts become white."""
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Converts to sRGB. As in viewers, a damaged profile or one for other colours is ignored."""
    if profile and image.mode != "L":
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return image
