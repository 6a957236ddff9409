"""Images that are not in a folder or a table: arrays, bytes, PIL images and DataFrames."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ensmix.core.errors import InputError
from ensmix.data.arrays import Arrays, origin_of, read_pairs
from ensmix.data.images.listing import Layout, Listing, Photo, check_count, clean, name_of
from ensmix.data.images.tree import images_in
from ensmix.io.paths import decode_text
from ensmix.io.pictures import Content

_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.2  # Resizing leaves floats a little out of range.


def contents_of(given: Any) -> Iterator[Content]:
    """Yields each image in `given`, however it is nested. A folder is searched at any depth."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if not os.path.exists(path):  # noqa: PTH110 - a name may be too long.
            raise InputError(f"There is no file or folder {path}. Check its name.")
        yield from images_in(path) if path.is_dir() else [path]
    elif isinstance(given, bytes | bytearray | memoryview):
        yield bytes(given)
    elif isinstance(given, Image.Image):
        yield _as_file(given)
    elif hasattr(given, "read"):
        yield from contents_of(given.read())
    elif _is_a_table(given) or isinstance(given, Mapping):
        raise InputError("That is a whole table. Give its column of images, as in table['file'].")
    elif hasattr(given, "__array__") and (array := np.asarray(given)).dtype.kind in "biuf":
        yield from _images_of(array)
    elif isinstance(given, Iterable):
        for part in given:
            yield from contents_of(part)
    else:
        raise InputError(
            f"{given!r:.40} is not an image. Give paths, bytes, PIL images or arrays, alone or in "
            "a list or a Series."
        )


def as_listing(data: Any, labels: Any, layout: Layout) -> Any:
    """Makes a `Listing` of images with `labels`, or of a DataFrame. A path or `Arrays` is kept."""
    if labels is not None:
        contents = [*contents_of(data)]
        check_count(len(contents), "The data")
        return Listing([*_photos(contents, [*labels])])
    if _is_a_table(data):
        from ensmix.data.images.tables import list_columns  # Arrow is slow to import.

        cells = data.convert_dtypes().astype("string").fillna("")  # So that 1.0 stays the class 1.
        columns = {str(name): [*cells[name]] for name in cells.columns if any(cells[name])}
        if not columns:
            raise InputError("The DataFrame is empty. Give a row for each image.")
        return list_columns(columns, Path("the DataFrame"), layout, Path.cwd(), Path.cwd())
    if not isinstance(data, str | os.PathLike | Mapping):
        raise InputError("Images in memory need their labels. Give them as labels=.")
    return data


def _photos(contents: list[Content], labels: list[Any]) -> Iterator[Photo]:
    for row, label in enumerate(labels):
        if label == "" if isinstance(label, str) else str(label) in ("nan", "None", "<NA>"):
            raise InputError(f"The image at position {row} has no label. Leave such images out.")
    names = label_names(np.array(labels), None, len(contents), "The data")
    for row, (content, label) in enumerate(zip(contents, names, strict=True)):
        name = name_of(content, Path.cwd()) if isinstance(content, Path) else f"images[{row}]"
        yield Photo(name, content, label)


def _is_a_table(given: Any) -> bool:
    return hasattr(given, "convert_dtypes") and hasattr(given, "columns")


def _images_of(array: np.ndarray) -> Iterator[Content]:
    """Yields the images of one image or a stack, with channels last or, as in PyTorch, first."""
    if array.ndim not in (2, 3, 4) or not array.size:
        raise InputError(
            f"An array of shape {array.shape} is not an image. Give [H, W], [H, W, channels], or "
            "a stack of either."
        )
    is_one = array.ndim == 2 or (
        array.ndim == 3 and (array.shape[2] in _CHANNELS or len(array) == 3)
    )
    for image in _to_eight_bits(array[None] if is_one else array):
        if image.ndim == 3 and image.shape[2] not in _CHANNELS:
            image = image.transpose(1, 2, 0)
        if image.ndim == 3 and image.shape[2] not in _CHANNELS:
            raise InputError(f"An array of shape {array.shape} is not of 1, 3 or 4 channels.")
        image = image[..., 0] if image.shape[2:] == (1,) else image
        yield image if image.dtype == np.uint8 else _as_file(Image.fromarray(image))


def _to_eight_bits(images: np.ndarray) -> np.ndarray:
    """Converts to uint8, except grey images of 16 bits, since a model knows their white level."""
    if images.dtype == np.uint8 or (images.dtype == np.uint16 and images.ndim == 3):
        return images
    low, high = images.min(), images.max()
    white = 1 if high <= 1 + _OVERSHOOT and images.dtype.kind in "bf" else 255
    if not -_OVERSHOOT * white <= low <= high <= (1 + _OVERSHOOT) * white:
        raise InputError(
            f"An array has values from {low:g} to {high:g}. Give pixels from 0 to 255, or floats "
            "from 0 to 1, and do not normalise them."
        )
    return np.rint(images * (255 / white)).clip(0, 255).astype(np.uint8)


def _as_file(image: Image.Image) -> bytes:
    """Encodes the image without loss, so that it is decoded just as a file would be."""
    if (
        getattr(image, "tile", None)
        and (name := getattr(image, "filename", ""))
        and not image.tell()
    ):
        return Path(name).read_bytes()  # It is not yet decoded, and so takes little memory.
    upright, content = ImageOps.exif_transpose(image), io.BytesIO()
    if upright.has_transparency_data or upright.mode in ("HSV", "YCbCr"):
        upright = upright.convert("RGBA")
    upright.save(content, "TIFF", compression="raw", icc_profile=image.info.get("icc_profile"))
    return content.getvalue()


def list_arrays(given: Path | Arrays, encoding: str | None) -> Listing:
    (pairs, class_names), origin = read_pairs(given), origin_of(given)
    photos: list[Photo] = []
    for name, split, inputs, labels in pairs:
        check_count(len(photos) + len(images := _check_images(inputs, name, origin)), origin)
        named = label_names(labels, class_names, len(images), origin, encoding)
        photos += [Photo(f"{name}[{n}]", images[n], named[n], split) for n in range(len(images))]
    return Listing(photos)


def _check_images(images: np.ndarray, name: str, origin: str) -> np.ndarray:
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] not in (1, 3, 4):
        images = images.transpose(0, 2, 3, 1)  # PyTorch has the channels first.
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    is_shaped = images.ndim == 3 or (images.ndim == 4 and images.shape[3] in (3, 4))
    if images.dtype != np.uint8 or not is_shaped or not images.size:
        raise InputError(
            f"{origin} has {name} as {images.dtype} of shape {images.shape}. "
            "Give uint8 pixels from 0 to 255, as [N, H, W] or [N, H, W, channels]."
        )
    return images


def label_names(
    labels: np.ndarray,
    names: np.ndarray | None,
    count: int,
    origin: str,
    encoding: str | None = None,
) -> list[str]:
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{origin} has {count} images and labels of shape {labels.shape}. Give one each."
        )
    labels, names = labels.ravel(), None if names is None else names.ravel()
    if labels.dtype.kind in "biuf":
        most = np.inf if names is None else len(names)
        if (wrong := ~((labels >= 0) & (labels < most) & (labels % 1 == 0))).any():
            raise InputError(
                f"{origin} has the label {labels[wrong][0]}. Number the classes from 0."
            )
        labels = labels.astype(int) if names is None else names[labels.astype(int)]
    if labels.dtype.kind == "S":
        labels = np.array([decode_text(label, encoding, origin) for label in labels])
    return [clean(label) for label in labels.astype(str).tolist()]
