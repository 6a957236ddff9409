"""Takes out of a run's record and results whatever names the user's files, folders or units.

An export and a `report.html` are made from what is left, so they can be sent to anyone.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ensmix.core.dataset import are_many_small_sets
from ensmix.io.model_files import HUB
from ensmix.stored.record import RunRecord
from ensmix.stored.results import Results

_WITHHELD = "withheld"
_PATH_KEYS = ("path", "images", "weights", "start_from", "teacher")
_PUBLIC_SETS = ("left_out", "cifar10", "cifar100", "digits", "moons")


def anonymous_record(record: RunRecord, *, for_export: bool) -> RunRecord:
    """A report may name a few large groups, such as sites, and an export may not.

    An export keeps the keys of the user's own networks and predictors, since it needs them to load.
    """
    needed = ("network", "ensemble", "predictor") if for_export else ()
    config = {
        key: value if key in needed else _without_paths(key, value)
        for key, value in record.config.items()
    }
    config["ood"] |= {"data": ()}
    if config["scale"] == "fit":  # It is named after its data.
        config["name"] = "Classifier"
    data = record.dataset
    groups, count = data.group_names, sum(data.counts.values())
    is_users = data.is_of_photos or config["data"]["name"] == "arrays"
    if for_export or (is_users and are_many_small_sets(len(groups), count)):
        groups = tuple(f"group {number + 1}" for number in range(len(groups)))
    counts = _without_further_tests(data.counts) if for_export else data.counts
    data = dataclasses.replace(data, notes=(), group_names=groups, counts=counts)
    return dataclasses.replace(record, config=config, dataset=data)


def anonymous_results(results: Results, record: RunRecord, *, for_export: bool) -> Results:
    """`record` is the run's own, with its paths."""
    public = _without_further_tests(results) if for_export else {**results}
    if results["data"]["name"] not in (record.config["data"]["name"], *_PUBLIC_SETS):
        public["data"] = results["data"] | {"name": "other data"}
    if "changes" in results:
        public["changes"] = results["changes"] | {"since": "the earlier model"}
    if "ood" in results:
        public["ood"] = _numbered_sets(results["ood"], record.config["ood"]["data"])
    return cast(Results, public)


def _without_further_tests(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Such a set is often named after a site, as a group is."""
    kept = {key: value for key, value in figures.items() if not key.startswith("test_")}
    return kept | ({"probe": _without_further_tests(kept["probe"])} if "probe" in kept else {})


def _without_paths(key: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {inner: _without_paths(inner, item) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(_without_paths(key, item) for item in value)
    if key == "dir":
        return None
    if not isinstance(value, str) or value.startswith(HUB):
        return value
    is_path = key in _PATH_KEYS or os.path.isabs(value) or value.startswith(("~", "./", "../"))  # noqa: PTH117
    return _WITHHELD if is_path or "://" in value else value


def _numbered_sets(figures: Mapping[str, Any], given: Sequence[str]) -> dict[str, Any]:
    public = {*_PUBLIC_SETS, *(name.rpartition("/")[2] for name in given if name[:5] == "tfds/")}
    return {
        name if name in public else f"set {number}": found
        for number, (name, found) in enumerate(figures.items(), 1)
    }
