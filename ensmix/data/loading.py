"""Turns a source into the data set that a run trains on."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from ensmix.core.dataset import (
    FITTING_SPLITS,
    IMAGENET,
    Dataset,
    DatasetInfo,
    LazyImages,
    Preprocess,
    Split,
    StoredSplits,
    checksum,
)
from ensmix.core.errors import InputError
from ensmix.data.source import DataSettings, Source
from ensmix.data.splits import stratified_split, subset
from ensmix.io.console import summaries


def load_dataset(
    source: Source, *, needs_validation: bool, stored: StoredSplits | None = None
) -> Dataset:
    """Reads and checks `source`, holds out its validation split, and draws its subsets."""
    source = source.with_stored_splits(stored) if stored else source
    found = source.examine()
    class_names = found.class_names
    splits = _check_splits(found.splits, len(class_names), type(source).__name__)
    if stored and stored.is_of_this_run:
        splits = _as_it_began(splits, stored.info)
    splits, group_names = _number_groups(splits, type(source).__name__)
    out_of_domain: dict[str, Split] = {}
    if (kept := source.in_domain_classes) is not None:
        splits, out_of_domain = _split_off_classes(splits, kept, len(class_names))
        class_names = class_names[:kept]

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
    for part in (splits, out_of_domain):
        for name in part.keys() - {"validation", "calibration"}:
            size = source.train_size if name == "train" else source.test_size
            part[name] = subset(part[name], size, source.seed)

    inputs = splits["train"].inputs
    info = DatasetInfo(
        class_names=tuple(map(str, class_names)),
        input_shape=inputs.shape[1:],
        input_dtype=inputs.dtype.name,
        preprocess=preprocess_for(source, inputs),
        counts={name: len(split) for name, split in splits.items()},
        checksum=checksum(*(splits[name] for name in FITTING_SPLITS if name in splits)),
        group_names=group_names,
        is_of_photos=source.gives_photos,
        cropped=source.crops,
        notes=tuple(map(str, found.notes)),
        warnings=summaries(found.notes),
        bursts=found.bursts,
        levels=inputs.levels if isinstance(inputs, LazyImages) else "full",
    )
    return Dataset(splits, info, out_of_domain, found.fingerprints)


def validate_split(split: Split, num_classes: int, where: str) -> Split:
    """Casts `split` to the types that training and prediction take. `where` begins any message."""
    inputs, labels = split.inputs, np.asarray(split.labels)
    if not isinstance(inputs, LazyImages):
        inputs = _check_inputs(np.asarray(inputs), where)
    if not len(inputs) or labels.shape not in ((len(inputs),), (len(inputs), 1)):
        raise InputError(
            f"{where} has {len(inputs)} inputs and labels of shape {labels.shape}. "
            "Give at least one input, and one label for each."
        )
    if labels.dtype.kind not in "biuf" or not np.isin(labels, np.arange(num_classes)).all():
        raise InputError(f"{where} has labels outside 0 to {num_classes - 1}. Renumber them.")
    return dataclasses.replace(split, inputs=inputs, labels=labels.ravel().astype(np.int32))


def preprocess_for(source: DataSettings, inputs: np.ndarray | LazyImages) -> Preprocess:
    if source.normalise == "own" or source.normalise == "start":  # Training replaces the second.
        return Preprocess.fit(inputs)
    if inputs.ndim != 4 or inputs.shape[-1] != 3:
        raise InputError(
            f"data.normalise is {source.normalise}, but the data is not RGB. Set it to own."
        )
    return IMAGENET if source.normalise == "imagenet" else Preprocess(*source.normalise)


def _check_inputs(inputs: np.ndarray, where: str) -> np.ndarray:
    if inputs.ndim in (3, 4) and inputs.dtype == np.uint8:
        return inputs if inputs.ndim == 4 else inputs[..., None]
    if inputs.ndim != 2 or inputs.dtype.kind not in "biuf":
        raise InputError(
            f"{where} holds {inputs.dtype} inputs of shape {inputs.shape}. "
            "Give uint8 images [N, H, W, channels] or vectors [N, D]."
        )
    vectors = inputs.astype(np.float32)
    if not np.isfinite(vectors).all():
        raise InputError(f"{where} holds a NaN or an infinity. Mend or drop those rows.")
    return vectors


def _check_splits(splits: Mapping[str, Split], num_classes: int, source: str) -> dict[str, Split]:
    if not {"train", "test"} <= splits.keys():
        raise InputError(f'{source}.read() gave {list(splits)}; it must give "train" and "test".')
    checked = {
        name: validate_split(split, num_classes, f"The {name} split of {source}")
        for name, split in splits.items()
    }
    shapes = {name: split.inputs.shape[1:] for name, split in checked.items()}
    if len(set(shapes.values())) > 1:
        raise InputError(f"The splits of {source} differ in shape: {shapes}. Resize them alike.")
    return checked


def _as_it_began(splits: Mapping[str, Split], begun: DatasetInfo) -> dict[str, Split]:
    """Leaves out any test sets and groups that a run began without."""
    return {
        name: split if begun.group_names else dataclasses.replace(split, groups=None)
        for name, split in splits.items()
        if name in FITTING_SPLITS or name in begun.counts
    }


def _split_off_classes(
    splits: Mapping[str, Split], kept: int, num_classes: int
) -> tuple[dict[str, Split], dict[str, Split]]:
    """Returns the examples of the first `kept` classes, and those of the others."""
    inside = {name: s.take(s.labels < kept) for name, s in splits.items()}
    outside = {name: s.take(s.labels >= kept) for name, s in splits.items()}
    if kept >= num_classes or not all(map(len, inside.values())):
        raise InputError(
            f"data.in_domain_classes is {kept}, of {num_classes} classes. It must leave some "
            "classes out, and every split some examples. Change it, or set it to None."
        )
    return inside, {name: split for name, split in outside.items() if len(split)}


def _number_groups(
    splits: Mapping[str, Split], source: str
) -> tuple[dict[str, Split], tuple[str, ...]]:
    """Returns the splits with their groups numbered from 0, and the name of each group."""
    groups = {name: np.asarray(s.groups) for name, s in splits.items() if s.groups is not None}
    if not groups:
        return dict(splits), ()
    for name, split in splits.items():
        if name not in groups or groups[name].shape != split.labels.shape:
            raise InputError(
                f"The {name} split of {source} does not have one group for each example. "
                "Give groups to every example of every split, or to none."
            )
    names = np.unique(np.concatenate(list(groups.values())))
    return {
        name: dataclasses.replace(split, groups=names.searchsorted(groups[name]).astype(np.int32))
        for name, split in splits.items()
    }, tuple(map(str, names))
