"""Inputs whose labels do not matter, made to fit a model: a folder, an array or a data source."""

import dataclasses
from pathlib import Path

import numpy as np
from PIL import Image

from ensmix.core.dataset import DatasetInfo, LazyImages, Split, checksum
from ensmix.core.errors import InputError
from ensmix.data.loading import validate_split
from ensmix.data.source import DataSettings, Source
from ensmix.data.splits import subset
from ensmix.io import lookup, pictures
from ensmix.io.archives import read_arrays
from ensmix.io.console import log_notes, logger

Inputs = np.ndarray | LazyImages

_ARRAY_NAMES = ("x_test", "test_images", "images", "inputs", "data", "x")
_TFDS = "tfds/"


def read_unlabelled(name: str, like: DatasetInfo, own: DataSettings, size: int | None) -> Split:
    """Returns at most `size` inputs, drawn at random. Their labels are all 0."""
    if source := source_named(name, own, like.input_shape[0]):
        return _fit_to_model(source.read()[0]["test"].inputs, name, like, size, own.seed)
    if (path := Path(name).expanduser()).is_dir():
        return _read_folder(path, like, own, size)
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path} is neither a folder of images nor an .npz. Give one of those.")
    arrays = {key.lower(): array for key, array in read_arrays(path).items()}
    for key in arrays if len(arrays) == 1 else (key for key in _ARRAY_NAMES if key in arrays):
        return _fit_to_model(np.atleast_1d(arrays[key]), name, like, size, own.seed)
    raise InputError(f"{path} holds the arrays {list(arrays)}. Name one of them images or inputs.")


def source_named(name: str, own: DataSettings, side: int = 32) -> Source | None:
    """Returns the named source, or None for an existing path. TFDS crops to squares of `side`."""
    if Path(name).expanduser().exists():
        return None
    known, keys = lookup.built_in(Source), {"dir": own.dir}
    if name.startswith(_TFDS):
        return known["tfds"](dataset=name.removeprefix(_TFDS), size=side, **keys)
    usable = [short for short, kind in known.items() if _needs_no_keys(kind)]
    is_class = ":" in name and name.replace(":", ".", 1).replace(".", "_").isidentifier()
    if (name in usable or is_class) and _needs_no_keys(
        kind := lookup.resolve(Source, "data", name)
    ):
        return kind(**keys)
    raise InputError(
        f"There is no file or folder {name}. Give a folder of images, an .npz, {_TFDS}NAME, or a "
        f"data source that needs no keys: {', '.join(sorted(usable))} or module:Class."
    )


def _needs_no_keys(kind: type) -> bool:
    missing = dataclasses.MISSING
    return not any(f.default is f.default_factory is missing for f in dataclasses.fields(kind))


def _read_folder(folder: Path, like: DatasetInfo, own: DataSettings, size: int | None) -> Split:
    # Arrow is slow to import.
    from ensmix.data.images.listing import Listing, Photo
    from ensmix.data.images.reading import read_photos
    from ensmix.data.images.tree import images_in

    if not _takes_pictures(like):
        raise InputError(
            f"The run takes inputs of shape {like.input_shape}, not pictures. Give an .npz."
        )
    if not (files := images_in(folder)):
        raise InputError(f"There are no images in {folder}. Give a folder that holds some.")
    rows = subset(_without_labels(np.arange(len(files))), size, own.seed).inputs[:]
    photos = [Photo(files[row].relative_to(folder).as_posix(), files[row], "") for row in rows]
    readable = read_photos(
        Listing(photos), like.input_shape, own.folder, crop=like.cropped, levels=like.levels
    )
    log_notes(readable.notes)
    return _without_labels(readable.images)


def _fit_to_model(
    inputs: Inputs, name: str, like: DatasetInfo, size: int | None, seed: int
) -> Split:
    chosen = subset(validate_split(_without_labels(inputs), 1, name), size, seed)
    shape = chosen.inputs.shape[1:]
    if shape == like.input_shape:
        return chosen
    if not (_takes_pictures(like) and len(shape) == 3 and shape[2] in (1, 3, 4)):
        raise InputError(
            f"{name} has inputs of shape {shape}, but the run takes {like.input_shape}. "
            "Reshape them."
        )

    def resized(row: int) -> np.ndarray:
        pixels = chosen.inputs[row : row + 1][0]
        image = Image.fromarray(pixels[..., 0] if shape[2] == 1 else pixels)
        return pictures.resize_to_shape(image, like.input_shape, crop=like.cropped)

    logger.info(f"Resizing the images of {name} from {shape} to {like.input_shape}.")
    identity = repr((checksum(chosen), like.input_shape))
    return _without_labels(LazyImages(resized, np.arange(len(chosen)), like.input_shape, identity))


def _takes_pictures(like: DatasetInfo) -> bool:
    return len(like.input_shape) == 3 and like.input_shape[2] in (1, 3)


def _without_labels(inputs: Inputs) -> Split:
    return Split(inputs, np.zeros(len(inputs), np.int32))
