"""Upgrades what earlier releases stored, in memory, as it is read. No other module knows of them.

Versions 0.1 and 0.2 both wrote format 1, and 0.2 added fields to it. To change the format again,
raise `FORMAT`, add a step to `_UPGRADES`, and keep an archive of the old one in `tests/stored/`.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.core.dataset import Dataset, StoredSplits
from ensmix.core.errors import InputError
from ensmix.data.images.fingerprints import Fingerprints
from ensmix.data.images.listing import Listing, Photo, clean, name_of
from ensmix.data.images.source import Photos
from ensmix.data.images.tree import Folder, scan
from ensmix.data.loading import load_dataset
from ensmix.data.source import Source
from ensmix.data.splits import SPLIT_NAMES
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.figures import summarise
from ensmix.metrics.safeguards import as_json
from ensmix.stored.names import (
    CONFIG,
    DESCRIPTION,
    FORMAT,
    PREDICTOR_STATE,
    RESULTS,
    SPLITS,
    predictions_file,
)
from ensmix.stored.record import RunRecord

Content = dict[str, Any]
Read = Callable[[str], Content | None]
"""Reads another file of the same folder, upgraded. It gives None if there is no such file."""

_FIRST_PHOTO_RULES = "photos were listed by the rules of version 0.1"
_GATES = ("camixup", "ensemble_camixup", "forgetting_camixup", "smooth_camixup")
# What the keys that a release lacked meant to it. Today's defaults are then free to change.
_SECTIONS_OF_FORMAT_1: Content = {
    "encoder": {"name": "none"},
    "loss": {"name": "cross_entropy"},
    "objective": {"name": "supervised"},
    "averaging": {"name": "none"},
    "ensemble": {"norm_groups": 1},
    "train": {"folds": 0, "adapt_parts": 1},
    "evaluate": {"save_logits": False},
    "damage": {"size": 0},
    "ood": {"data": [], "size": None},
    "shift": {"save": False, "split": "test"},
    "probe": {"steps": 1},
    "audit": {"enabled": True},
}
_COMPONENTS_OF_FORMAT_1: Content = {
    "photos": {"keeps_validation": True, "finds_units": False, "unit_column": "auto"}
    | dict.fromkeys(("file_column", "label_column", "images", "class_level")),
    "dinov2": {"bfloat16": False},
    "deep": {"average_losses": False},
    "sgd": {"clip_norm": None},
    "augmix": {"policy": "augmix"},
    "calibrated": {"per_class_error": False, "class_shares": [], "false_alarms": 0.01}
    | {"catch": [], "protect_rare": False},
    **{gate: {"mixer": {"name": "mixup"}} for gate in _GATES},
}
_DATASET_OF_FORMAT_1 = {"cropped": False, "notes": [], "trained_on": [], "levels": "full"}
_WARNINGS_OF_FORMAT_1 = ("Warning: ", "The same picture is", "These classes have", "The model was")
_SAFEGUARDS_OF_FORMAT_1: Content = {
    "per_class_error": False,
    "out_of_fold": False,
    "lowest_limit": 1.0,
    **dict.fromkeys(("most_distance", "examples_needed"), math.inf),
    **{key: [] for key in ("class_probabilities", "class_confidences", "class_shares")},
    **{key: [] for key in ("distances", "confidences", "limits", "least_confidences")},
}
_MEASURED_SAFEGUARDS_OF_FORMAT_1: Content = {
    "unfamiliar": 0.0,
    **{
        key: []
        for key in ("choices", "differences", "class_answers", "class_errors", "class_misses")
    },
}


def upgrade(name: str, content: Content, read: Read) -> Content:
    """Returns the content of the file `name` in today's format."""
    for version in range(content["format"], FORMAT):
        if step := _UPGRADES[version].get(name):
            content = step(content, read)
    return content | {"format": FORMAT}


def _config_of_format_1(stored: Content, read: Read) -> Content:
    config: Content = {"code": {"sources": {}, "commit": None, "ensmix_commit": None}} | stored
    for name, keys in _SECTIONS_OF_FORMAT_1.items():
        config[name] = keys | config.get(name, {})
    for name in ("data", "encoder", "ensemble", "optimizer", "predictor"):
        config[name] = _with_later_keys(config[name])
    for name in config["augment"]["chain"]:
        if keys := _COMPONENTS_OF_FORMAT_1.get(name):
            config["augment"] = config["augment"] | {name: keys | config["augment"][name]}

    changed = config["changed_defaults"] = {}
    ensemble, had_groups = config["ensemble"], config.pop("groups_by_default", False)
    if config["scale"] in ("paper", "gpu") and ensemble["norm_groups"] == 1 and not had_groups:
        changed["ensemble.norm_groups"] = 1, 8
    # Version 0.1 converted no layers. That mattered only to the user's own classes.
    is_users = ":" in config["network"]["name"] + ensemble["name"]
    ensemble["converts_layers"] = config.pop("converts_layers", False) or not is_users
    if not ensemble["converts_layers"]:
        changed["ensemble.converts_layers"] = False, True

    if config["train"].get("start_from"):
        for key, new in (("random_sign_init", -0.02), ("mean_spread", 0.02)):
            if ensemble.get(key) in (-0.5, -0.75, 0.5):
                changed[f"ensemble.{key}"] = ensemble[key], new
        if config["data"].get("normalise", "own") == "own":
            changed["data.normalise"] = "own", "start"
    if config["encoder"]["name"] == "dinov2":
        changed["encoder.bfloat16"] = False, True
    if config["data"]["name"] == "photos":
        changed["data.finds_units"] = False, True
    stage, key = config["predictor"], "predictor"
    while stage["name"] != "calibrated" and "inner" in stage:
        stage, key = stage["inner"], f"{key}.inner"
    if stage["name"] == "calibrated":
        changed[f"{key}.protect_rare"] = False, True

    data = config["dataset"] = _DATASET_OF_FORMAT_1 | config["dataset"]
    data |= {"is_of_photos": bool(data["trained_on"]), "warnings": [], "bursts": None}
    if count := sum(note.startswith(_WARNINGS_OF_FORMAT_1) for note in data["notes"]):
        data["warnings"] = [f"Reading the data raised {count} warnings."]
    has_first_rules = data["is_of_photos"] and data["levels"] == "full"
    return config | {"migration_notes": [_FIRST_PHOTO_RULES] * has_first_rules}


def _with_later_keys(section: Content) -> Content:
    inner = {"inner": _with_later_keys(section["inner"])} if "inner" in section else {}
    return _COMPONENTS_OF_FORMAT_1.get(section["name"], {}) | section | inner


def _results_of_format_1(stored: Content, read: Read) -> Content:
    if _count_keys(stored) < stored.get("key_count", 0):  # Or a lost key would be filled in below.
        raise ValueError("It has lost some of its keys.")
    results = {key: value for key, value in stored.items() if key != "key_count"}
    results["warnings"] = [*(read(CONFIG) or {})["dataset"]["warnings"]]
    if results.get("is_calibration_data"):
        results["warnings"].append("Its calibration images were not all checked for training ones.")
    if safeguards := results.get("safeguards"):
        added = {key: as_json(value) for key, value in _added_safeguards(read).items()}
        measured = _MEASURED_SAFEGUARDS_OF_FORMAT_1 | safeguards["test"]
        results["safeguards"] = added | safeguards | {"test": measured}
    if "aurc" in results["test"]["ensemble"]:
        return results
    # Version 0.1 had no AURC, and its intervals of a small ECE were too narrow.
    for name, section in results.items():
        if name in ("shift", "probe"):
            results[name] = _without_ece_intervals(section)
        elif isinstance(section, dict) and "classes" in section:
            with contextlib.suppress(InputError):  # The run opens without its predictions.
                if arrays := read(predictions_file(name)):
                    today = summarise(LabelledPredictions.from_arrays(arrays))
                    results[name] = _with_new_intervals(section, today)
    return results


def _count_keys(content: Any) -> int:
    if isinstance(content, dict):
        return len(content) + _count_keys([*content.values()])
    return sum(map(_count_keys, content)) if isinstance(content, list) else 0


def _without_ece_intervals(figures: Content) -> Content:
    return {
        key: _without_ece_intervals(value) if isinstance(value, dict) else value
        for key, value in figures.items()
        if key not in ("ece_low", "ece_high")
    }


def _with_new_intervals(stored: Any, today: Any) -> Any:
    """Keeps every stored figure, and takes the intervals and any further figures from `today`."""
    if isinstance(today, list):
        return [*map(_with_new_intervals, stored, today)]
    if not isinstance(today, dict):
        return stored
    kept = [key for key in stored if not key.endswith(("_low", "_high"))]
    return today | {key: _with_new_intervals(stored[key], today.get(key)) for key in kept}


def _predictor_of_format_1(stored: Content, read: Read) -> Content:
    def upgraded(state: Content) -> Content:
        if "safeguards" in state:
            added = {key: np.asarray(value) for key, value in _added_safeguards(read).items()}
            state = state | {"safeguards": added | state["safeguards"]}
        return state | ({"inner": upgraded(state["inner"])} if "inner" in state else {})

    return {"made_with": None} | stored | {"state": upgraded(stored["state"])}


def _added_safeguards(read: Read) -> Content:
    """Format 1 protected no class, and had the share of false alarms only in its config."""
    config = read(CONFIG) or {}
    stage, classes = config["predictor"], len(config["dataset"]["class_names"])
    while "false_alarms" not in stage and "inner" in stage:
        stage = stage["inner"]
    return _SAFEGUARDS_OF_FORMAT_1 | {
        "false_alarms": stage.get("false_alarms", 0.01),
        "catch": [0.0] * classes,
        "is_rare": [False] * classes,
        "class_units": [0] * classes,
        "least_suspicions": [math.inf] * classes,
        "expected_misses": [1.0] * classes,
    }


def _description_of_format_1(stored: Content, read: Read) -> Content:
    return {"sha256": {}} | stored


_UPGRADES: Mapping[int, Mapping[str, Callable[[Content, Read], Content]]] = {
    1: {
        CONFIG: _config_of_format_1,
        RESULTS: _results_of_format_1,
        PREDICTOR_STATE: _predictor_of_format_1,
        DESCRIPTION: _description_of_format_1,
    }
}


def fingerprints(read: Read) -> Fingerprints:
    """Format 1 had the digests of a run's files, and of 32 of them in an export."""
    if splits := (read(SPLITS) or {}).get("splits"):
        learned = (rows for name, rows in splits.items() if name in ("train", "validation"))
        digests = [digest for rows in learned for digest in rows["digests"]]
        return Fingerprints.of_digests(digests, has_every_digest=True)
    sample = (read(CONFIG) or {})["dataset"].get("trained_on", ())
    return Fingerprints.of_digests(sample, has_every_digest=False)


def reload_photos(record: RunRecord, source: Source, stored: StoredSplits) -> Dataset | None:
    """Finds the splits of a run of version 0.1 again, which did not store them.

    Returns None for any other run, and if the photos no longer give the run's checksum.
    """
    if _FIRST_PHOTO_RULES not in record.migration_notes or not isinstance(source, Photos):
        return None
    with contextlib.suppress(InputError):  # Today's rules will say what is wrong.
        for listing in _with_either_sum(source.listing or _list_by_first_rules(source), source):
            reading = dataclasses.replace(source, listing=listing)
            dataset = load_dataset(reading, needs_validation=False, stored=stored)
            if dataset.info.checksum == record.dataset.checksum:
                return dataset
    return None


def _with_either_sum(listing: Listing, source: Photos) -> Iterator[Listing]:
    """Yields the listing as it is, and then as split with an exact sum of the shares.

    The last bit of that sum broke ties, and Python's `sum` became exact in 3.12.
    """
    from ensmix.data.images import reading, splitting  # Arrow and SciPy are slow to import.

    yield listing
    found = reading.read_photos(listing, source.shape, source.folder, levels="full")
    shares = source.missing_shares(found.photos)
    shares = {"train": 1 - math.fsum(shares.values()), **shares}
    units = found.as_split([*{p.label for p in found.photos}], joins_near_copies=False).units
    assert units is not None
    splits = splitting.assign_splits(found.photos, units, shares, source.seed)
    split_of = dict(zip(map(id, found.photos), splits, strict=True))
    photos = [dataclasses.replace(p, split=split_of.get(id(p), p.split)) for p in listing.photos]
    yield Listing(photos, listing.notes)


def _list_by_first_rules(source: Photos) -> Listing:
    """Lists photos as version 0.1 did.

    It kept masks and repeated rows, knew splits only by exact names, and read no HEIC.
    """
    from ensmix.data.images.reading import list_examples

    if (path := Path(source.path).expanduser()).suffix.lower() == ".npz":
        return list_examples(path, source)
    photos = (
        _photos_in_folders(scan(path), path) if path.is_dir() else _photos_in_table(path, source)
    )
    return Listing([p for p in photos if not p.name.lower().endswith((".heic", ".heif"))])


def _photos_in_folders(top: Folder, root: Path) -> Iterator[Photo]:
    def holds_classes(folder: Folder) -> bool:
        return len(folder.inner) > bool(folder.loose)

    while len(top.folders) == 1 and not top.loose and holds_classes(top.folders[0]):
        top = top.folders[0]
    splits = {f: SPLIT_NAMES[f.name.lower()] for f in top.folders if f.name.lower() in SPLIT_NAMES}
    is_divided = any(map(holds_classes, splits)) and (len(splits) > 1 or len(top.folders) <= 3)
    for outer, split in (splits if is_divided else {top: "train"}).items():
        for folder in outer.folders:
            yield from (Photo(name_of(f, root), f, folder.name, split) for f in folder.images())


def _photos_in_table(path: Path, source: Photos) -> Iterator[Photo]:
    from ensmix.data.images.finder import Finder
    from ensmix.data.images.tables import FILES, LABELS, read_columns
    from ensmix.io.delimited import find_headings

    columns = read_columns(path, source)
    files, labels, splits, groups, units = (
        next((columns[heading] for heading in find_headings(columns, names)), [])
        for names in (FILES, LABELS, ["split"], ["group"], ["unit"])
    )
    for row, label in enumerate(map(clean, labels) if files else ()):
        split = SPLIT_NAMES.get(splits[row].lower(), "train") if splits else "train"
        group = (clean(groups[row]) or "(none)") if groups else None
        file, unit = Finder(path.parent).path_of(files[row]), clean(units[row]) if units else ""
        if label:
            yield Photo(name_of(file, path.parent), file, label, split, group, unit)
