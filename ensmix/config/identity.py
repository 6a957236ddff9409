"""Whether two experiments are the same."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ensmix.config.experiment import Experiment
from ensmix.config.spec import Spec
from ensmix.core.errors import InputError
from ensmix.stored.record import flatten

# Keys, or whole sections, that change neither the weights nor the results.
_INCIDENTAL = {"name", "scale", "paper", "runtime", "evaluate", "data.dir", "data.path"}
_INCIDENTAL |= {
    "data.images",
    "data.encoding",
    "data.class_level",
}  # The data's checksum has those.


def differences(stored: Experiment, wanted: Experiment) -> list[str]:
    """Describes each key that would make the two experiments train to different weights."""
    return _changes(training_keys(stored), training_keys(wanted))


def evaluation_differences(stored: Experiment, wanted: Experiment) -> list[str]:
    """Describes each differing key that changes only the results."""
    return _changes(evaluation_keys(stored), evaluation_keys(wanted))


def training_keys(experiment: Experiment) -> dict[str, Any]:
    """Returns the values, by dotted key, that decide the weights."""
    others = _INCIDENTAL | _evaluation_names(experiment)
    return {key: value for key, value in all_keys(experiment).items() if not _is_among(key, others)}


def evaluation_keys(experiment: Experiment) -> dict[str, Any]:
    """Returns the values that decide the results, given the weights."""
    names = _evaluation_names(experiment)
    return {key: value for key, value in all_keys(experiment).items() if _is_among(key, names)}


def deciding_keys(experiment: Experiment) -> dict[str, Any]:
    """Returns the values that decide the weights or the results."""
    return training_keys(experiment) | evaluation_keys(experiment)


def fingerprint(keys: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:8]


def _evaluation_names(experiment: Experiment) -> set[str]:
    return {
        "predictor",
        "averaging.use",
        "evaluate.save_logits",
        "data.test_size",
        *experiment.evaluators,
    }


def _is_among(key: str, names: set[str]) -> bool:
    return key in names or key.partition(".")[0] in names


def all_keys(experiment: Experiment) -> dict[str, Any]:
    """Returns every value, by dotted key, as JSON would store it."""
    config = experiment.map_specs(_with_defaults).to_dict()
    return flatten(config)


def _with_defaults(spec: Spec) -> Spec:
    """Fills in keys that a class has gained. One that cannot be imported stays as stored."""
    try:
        return spec.checked()
    except InputError:
        return spec


def _changes(there: Mapping[str, Any], here: Mapping[str, Any]) -> list[str]:
    return [
        f"{key} ({there.get(key, 'unset')} there, {here.get(key, 'unset')} here)"
        for key in sorted(there.keys() | here.keys())
        if there.get(key) != here.get(key)
    ]
