"""What `fit` is to do: the experiment that suits its options and its images, and the data set."""

import contextlib
import dataclasses
import os
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Any, cast

from ensmix.config.experiment import Experiment
from ensmix.config.overrides import apply_overrides
from ensmix.config.values import config_fields, validate_section
from ensmix.core.dataset import IMAGENET, Dataset
from ensmix.core.errors import InputError
from ensmix.data.arrays import Arrays
from ensmix.data.images import Photos
from ensmix.data.images.listing import AUTO, IN_MEMORY, Layout, Listing, Photo, clean
from ensmix.data.images.reading import list_examples
from ensmix.data.loading import load_dataset
from ensmix.encoders.dinov2 import DINOv2
from ensmix.io import dinov2, model_files, pictures
from ensmix.io.machine import free_host_bytes
from ensmix.io.paths import PathLike
from ensmix.metrics.promises import in_class_order
from ensmix.photos import recipes
from ensmix.photos.look_alikes import look_alike_finder
from ensmix.runs.folder import RunFolder
from ensmix.runs.workdir import folder_for, load_data
from ensmix.runtime.processes import on_lead

Data = PathLike | Arrays | Listing

DINOV2 = "hf:facebook/dinov2-small"
_SIZES_SAMPLED = 100
_BYTES_PER_ENTRY, _BYTES_PER_CLASS = 20, 250
"""The peak memory for each image, as `python -m benchmarks.large_data photos` measures it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asked of `fit`."""

    weights: str | None
    """The source of the pretrained weights, or None to train from scratch."""
    are_weights_chosen: bool
    """Whether the user gave `weights`, which otherwise is only the default."""
    fine_tune: bool = False
    size: int | None = None
    flip: bool = True
    overrides: Mapping[str, Any]
    """The config's values that the data and the user decide, by dotted key."""
    by_class: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)
    """The promises that name classes, each under its key."""

    @classmethod
    def of(
        cls,
        data: Data,
        layout: Layout,
        weights: PathLike | EllipsisType | None,
        overrides: Mapping[str, Any] | None,
        **others: Any,
    ) -> "Options":
        """Takes the arguments of `fit` as they are given."""
        in_memory = isinstance(data, Mapping | Listing)
        path = Path(IN_MEMORY) if in_memory else Path(cast(PathLike, data)).expanduser().absolute()
        keys = {"name": clean(Path(os.path.realpath(path)).stem) or "photos", "scale": "fit"}
        keys |= {"data.path": str(path), **_layout_keys(vars(layout))}
        source = DINOV2 if weights is ... else model_files.source_of(weights) if weights else None
        return cls(
            weights=source,
            are_weights_chosen=weights is not ...,
            overrides=keys | dict(overrides or {}),
            **others,
        )

    def folder(self, workdir: PathLike | None) -> RunFolder:
        top_level = {key: value for key, value in self.overrides.items() if "." not in key}
        return folder_for(Experiment.stored(top_level), workdir)


def plan_fit(
    data: Data,
    options: Options,
    folder: RunFolder | None = None,
    previous_run: RunFolder | None = None,
    *,
    is_dry_run: bool = False,
) -> tuple[Experiment, Dataset]:
    """Chooses the experiment and reads its data.

    A run that has begun in `folder` keeps its recipe and its splits. An update takes them from
    its `previous_run` instead. A dry run stores nothing, and has no encoder to find look-alikes.
    """
    earlier = previous_run or folder
    record = earlier.read_record() if earlier else None
    stored = Experiment.stored(record.config) if record else None
    keys = _layout_keys(stored.data.keys if stored else {})
    if stored and previous_run:  # An update's table may be saved in another way, or lie elsewhere.
        is_moved = stored.data.keys.get("path") != options.overrides["data.path"]
        keys |= {"data.encoding": None} | ({"data.images": None} if is_moved else {})
    keys |= options.overrides
    options = dataclasses.replace(options, overrides=keys)

    is_continued = stored is not None and can_continue(stored, options)
    if stored and is_continued:
        experiment = _continue_recipe(stored, options)
        listing = _list_images(data, options) if isinstance(data, Mapping | Listing) else None
    else:
        listing = _list_images(data, options)
        experiment = choose_recipe(options, listing.photos)

    if listing:  # A mistyped class, or too little memory, is refused before the long wait.
        classes = [*{photo.label for photo in listing.photos}]
        for key, named in options.by_class.items():
            in_class_order(key, named, classes)
        if not is_dry_run:
            _check_memory(experiment, len(listing.photos), len(classes))

    if isinstance(source := experiment.data.make(), Photos):
        finder = None if is_dry_run else look_alike_finder(experiment)
        source = dataclasses.replace(
            source, listing=listing, find_look_alikes=finder, is_cached=not is_dry_run
        )
    needs_validation = experiment.needs_validation
    if folder and not previous_run:
        dataset = load_data(folder, source, needs_validation=needs_validation)
    else:
        splits = previous_run.read_stored_splits() if previous_run else None
        splits = splits and dataclasses.replace(splits, is_of_this_run=False)
        dataset = load_dataset(source, needs_validation=needs_validation, stored=splits)
    if is_continued and not previous_run:
        return experiment, dataset
    return _suited_to(dataset, experiment, options, is_continued=is_continued), dataset


def _check_memory(experiment: Experiment, images: int, classes: int) -> None:
    """A frozen encoder's vectors are all held, with the predictions for them. Images stream."""
    if not isinstance(encoder := experiment.make_encoder(), DINOv2):
        return
    each = _BYTES_PER_ENTRY * encoder.vector_length() + _BYTES_PER_CLASS * classes
    if each * images > (free := on_lead(free_host_bytes)()):
        raise InputError(
            f"{images:,} images of {classes:,} classes need about "
            f"{each * images / 1e9:.3g} GB of memory, but only {free / 1e9:.3g} GB is free. "
            f"Free some, or give at most {free // each:,} images."
        )


def _suited_to(
    dataset: Dataset, experiment: Experiment, options: Options, *, is_continued: bool
) -> Experiment:
    """Sets the keys that depend on what the photos turned out to be, unless the user did."""
    keys: dict[str, Any] = {}
    has_groups = bool(dataset.info.group_names)
    if "camixup" in experiment.augment and not (is_continued and has_groups):
        keys["augment.camixup.by"] = "group" if has_groups else "class"
    if dataset.info.bursts and experiment.train.folds:
        keys["train.folds"] = max(experiment.train.folds, recipes.FOLDS_OF_BURSTS)
    return experiment.changed({k: value for k, value in keys.items() if k not in options.overrides})


def weights_of(experiment: Experiment) -> str | None:
    return experiment.encoder.keys.get("weights", experiment.train.start_from)


def _layout_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    given = (key for key in config_fields(Layout) if values.get(key) not in (None, "", AUTO))
    return {f"data.{key}": values[key] for key in given}


def _list_images(data: Data, options: Options) -> Listing:
    keys = options.overrides
    given = {key: keys[f"data.{key}"] for key in config_fields(Layout) if f"data.{key}" in keys}
    place = data if isinstance(data, Mapping | Listing) else Path(keys["data.path"]).expanduser()
    return list_examples(place, Layout(**validate_section(Layout, given, "data.")))


def can_continue(stored: Experiment, options: Options) -> bool:
    """Returns whether the stored recipe still serves. It does unless an option asks for another."""
    flips = any(link.keys.get("flip") for link in stored.augment.values())
    if stored.scale != "fit" or (flips and not options.flip):
        return False
    if not (options.are_weights_chosen or options.fine_tune):
        return True
    named = (options.overrides.get(key) for key in ("train.start_from", "encoder.weights"))
    is_frozen, is_vit = stored.encoder.name != "none", stored.network.name == "vit"
    is_other_way = is_frozen if options.fine_tune else is_vit
    return weights_of(stored) in [options.weights, *filter(None, named)] and not is_other_way


def _continue_recipe(stored: Experiment, options: Options) -> Experiment:
    config = stored.to_dict()
    config["runtime"] = {}  # It may be on another machine now.
    config["data"] |= {"dir": None} | ({} if options.size is None else {"size": options.size})
    return _apply_options(config, options)


def choose_recipe(options: Options, photos: Sequence[Photo]) -> Experiment:
    config = _recipe(options, photos)
    if options.weights and (stated := model_files.normalisation(options.weights)) != IMAGENET:
        config["data"] = config["data"] | {"normalise": (stated.mean, stated.std)}
    try:
        return _apply_options(config, options)
    except InputError as error:
        if options.are_weights_chosen or options.fine_tune:
            raise
        raise InputError(
            f"{error} By default, only heads on a frozen DINOv2 are trained. For the keys of a "
            "whole network, give `weights='timm/resnet18.a1_in1k'`."
        ) from error


def _apply_options(config: dict[str, Any], options: Options) -> Experiment:
    has_shift = config.get("shift", {}).get("source", "none") != "none"
    if not has_shift and any(key.startswith("shift.") for key in options.overrides):
        config["shift"] = {"source": "generated", "size": 10 if options.weights else 100}
    return _with_the_splits_it_needs(Experiment.parse(apply_overrides(config, options.overrides)))


def _recipe(options: Options, photos: Sequence[Photo]) -> dict[str, Any]:
    weights, flip = options.weights, options.flip
    count = max(1, sum(photo.split == "train" for photo in photos))
    is_dinov2 = weights == DINOV2 or (weights is not None and dinov2.is_dinov2(weights))
    if (size := options.size) is None and is_dinov2:
        size = recipes.DINOV2_SIDE
    elif size is None:
        size = recipes.side_for(_median_side(photos), is_pretrained=weights is not None)
    if weights is None:
        return recipes.from_scratch(size, flip, count)
    if not is_dinov2:
        return recipes.fine_tuned_resnet(weights, size, flip, count)
    if options.fine_tune:
        return recipes.fine_tuned_vit(weights, size, flip, count)
    return recipes.frozen(weights, size, count)


def _with_the_splits_it_needs(experiment: Experiment) -> Experiment:
    """Overrides may ask for a gate, or for no folds, where the recipe holds nothing out."""
    source, without_folds = experiment.data.make(), not experiment.train.folds
    if not isinstance(source, Photos):
        return experiment
    needed = {
        "validation_share": without_folds or experiment.needs_validation,
        "calibration_share": without_folds,
    }
    needed["keeps_validation"] = needed["validation_share"] or source.validation_share > 0
    missing = [key for key, is_needed in needed.items() if is_needed and not getattr(source, key)]
    return experiment.changed({f"data.{key}": getattr(Photos, key) for key in missing})


def _median_side(photos: Sequence[Photo]) -> float:
    sides = []
    for photo in photos[:: 1 + len(photos) // _SIZES_SAMPLED]:
        with contextlib.suppress(pictures.UnreadableError):
            sides.append(max(pictures.size_of(photo.content)))
    return statistics.median(sides or [0])
