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
from ensmix.data.images.listing import (
    GROUP,
    Layout,
    Listing,
    Photo,
    check_count,
    clean,
    image_heading,
    name_of,
)
from ensmix.data.images.pixels import as_images
from ensmix.data.images.tree import images_in
from ensmix.io.paths import decode_text
from ensmix.io.pictures import Content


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
    elif isinstance(given, Mapping) and "bytes" in given:  # A cell on the hub.
        yield from contents_of(given["bytes"] or given.get("path"))
    elif _is_a_table(given) or isinstance(given, Mapping):
        raise InputError("That is a whole table. Give its column of images, as in table['file'].")
    elif hasattr(given, "__array__") and (array := np.asarray(given)).dtype.kind in "biuf":
        yield from map(_as_content, as_images(array, "An array"))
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
        return _list_frame(data, layout)
    if not isinstance(data, str | os.PathLike | Mapping):
        raise InputError("Images in memory need their labels. Give them as labels=.")
    return data


def _list_frame(frame: Any, layout: Layout) -> Listing:
    """A column may hold the images themselves, in any form that `contents_of` takes."""
    from ensmix.data.images.tables import list_columns  # Arrow is slow to import.

    held = [name for name in frame.columns if any(map(_is_an_image, frame[name].dropna()[:1]))]
    cells = frame.drop(columns=held).convert_dtypes()  # So that 1.0 stays the class 1.
    cells = cells.astype("string").fillna("")
    columns = {str(name): [*cells[name]] for name in cells.columns if any(cells[name])}
    if not columns:
        raise InputError("The DataFrame has no labels. Give a row for each image, with its label.")
    images = None
    if heading := image_heading([*map(str, held)], layout, "the DataFrame"):
        column = frame[held[[*map(str, held)].index(heading)]]
        contents = (b"" if cell is None else next(contents_of(cell)) for cell in column)
        images = {f"{heading}[{row}]": content for row, content in enumerate(contents)}
    here = Path.cwd()
    return list_columns(columns, Path("the DataFrame"), layout, here, here, images=images)


def _is_an_image(cell: Any) -> bool:
    is_of_the_hub = isinstance(cell, Mapping) and "bytes" in cell
    return is_of_the_hub or isinstance(cell, bytes | Image.Image) or getattr(cell, "ndim", 0) > 1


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


def _as_content(image: np.ndarray) -> Content:
    return image if image.dtype == np.uint8 else _as_file(Image.fromarray(image))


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
    for name, split, inputs, labels, groups in pairs:
        if inputs.ndim == 2:
            raise InputError(
                f"{name} of {origin} has the shape {inputs.shape}, so it holds vectors and not "
                "images. Train on those with `ensmix train --config vectors`, and set data.path."
            )
        images = as_images(inputs, f"{name} of {origin}", is_stack=True)
        check_count(len(photos) + len(images), origin)
        named = label_names(labels, class_names, len(images), origin, encoding)
        grouped: list[Any] = [None] * len(images)
        if groups is not None:
            grouped = group_names(groups, len(images), origin, encoding)
        photos += [
            Photo(f"{name}[{n}]", _as_content(images[n]), named[n], split, group, tags=tags)
            for n, group in enumerate(grouped)
            for tags in [{GROUP: group} if group else {}]
        ]
    if len({photo.group is None for photo in photos}) > 1:
        raise InputError(f"{origin} has groups for only some splits. Give them for all, or none.")
    return Listing(photos)


def group_names(groups: np.ndarray, count: int, origin: str, encoding: str | None) -> list[str]:
    if groups.size != count:
        raise InputError(f"{origin} has {count} examples and {groups.size} groups. Give one each.")
    texts = groups if groups.dtype.kind == "S" else groups.astype(str)
    return [name or "(none)" for name in label_names(texts.ravel(), None, count, origin, encoding)]


def label_names(
    labels: np.ndarray,
    names: np.ndarray | None,
    count: int,
    origin: str,
    encoding: str | None = None,
) -> list[str]:
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{origin} has {count} examples and labels of shape {labels.shape}. Give one each."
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
