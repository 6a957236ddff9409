"""From a source to the data set that a run trains on."""

import zlib
from collections.abc import Mapping

import numpy as np

from ensmix.data.source import Source
from ensmix.data.splits import stratified_split
from ensmix.dataset import Dataset, DatasetInfo, Preprocess, Split
from ensmix.errors import InputError


def load_dataset(source: Source, *, needs_validation: bool) -> Dataset:
    """Reads and checks `source`, holds out its validation split, and draws its subsets."""
    published, class_names = source.read()
    splits = _checked(published, len(class_names), type(source).__name__)

    wants_validation = needs_validation or source.hold_out == "always"
    if wants_validation and source.validation_size and "validation" not in splits:
        if source.validation_size >= len(splits["train"]):
            raise InputError(
                f"data.validation_size is {source.validation_size}, but there are only "
                f"{len(splits['train'])} training examples. Hold out fewer."
            )
        splits["validation"], splits["train"] = stratified_split(
            splits["train"], source.validation_size, source.seed
        )
    if needs_validation and "validation" not in splits:
        raise InputError(
            "An augmentation in augment.chain needs validation data, but none is held out. "
            "Set data.validation_size above 0."
        )
    for name, size in (("train", source.train_size), ("test", source.test_size)):
        if size is not None:
            splits[name], _ = stratified_split(splits[name], size, source.seed)

    inputs = splits["train"].inputs
    info = DatasetInfo(
        class_names=tuple(map(str, class_names)),
        input_shape=inputs.shape[1:],
        input_dtype=inputs.dtype.name,
        preprocess=Preprocess.fit(inputs),
        counts={name: len(split) for name, split in splits.items()},
        checksum=_checksum([splits[name] for name in ("train", "validation") if name in splits]),
    )
    return Dataset(splits, info)


def _checked(splits: Mapping[str, Split], num_classes: int, source: str) -> dict[str, Split]:
    if not {"train", "test"} <= splits.keys():
        raise InputError(f'{source}.read() gave {list(splits)}; it must give "train" and "test".')
    checked = {}
    for name, split in splits.items():
        where = f"The {name} split of {source}"
        inputs, labels = np.asarray(split.inputs), np.asarray(split.labels)
        if inputs.ndim == 3 and inputs.dtype == np.uint8:
            inputs = inputs[..., None]
        elif inputs.ndim == 2:
            inputs = inputs.astype(np.float32)
            if not np.isfinite(inputs).all():
                raise InputError(f"{where} holds a NaN or an infinity. Mend or drop those rows.")
        elif inputs.ndim != 4 or inputs.dtype != np.uint8:
            raise InputError(
                f"{where} holds {inputs.dtype} inputs of shape {inputs.shape}. "
                "Give uint8 images [N, H, W, channels] or vectors [N, D]."
            )
        if not len(inputs) or labels.shape != (len(inputs),):
            raise InputError(
                f"{where} has {len(inputs)} inputs and labels of shape {labels.shape}. "
                "Give at least one input, and one label for each."
            )
        if not np.isin(labels, np.arange(num_classes)).all():
            raise InputError(f"{where} has labels outside 0 to {num_classes - 1}. Renumber them.")
        groups = None if split.groups is None else np.asarray(split.groups, np.int32)
        checked[name] = Split(inputs, labels.astype(np.int32), groups)

    shapes = {name: split.inputs.shape[1:] for name, split in checked.items()}
    if len(set(shapes.values())) > 1:
        raise InputError(f"The splits of {source} differ in shape: {shapes}. Resize them alike.")
    return checked


def _checksum(splits: list[Split]) -> str:
    value = 0
    for split in splits:
        for array in (split.inputs, split.labels):
            value = zlib.crc32(np.ascontiguousarray(array).data, value)
    return f"crc32:{value:08x}"
