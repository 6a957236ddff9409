"""Whether two configs are the same experiment."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from flax.traverse_util import flatten_dict

from ensmix.config.schema import completed
from ensmix.errors import InputError

# Labels, paths, devices, logging and evaluation: nothing that changes the trained weights.
_INCIDENTAL_SECTIONS = ("name", "scale", "paper", "runtime", "evaluate", "predictor")
_INCIDENTAL_KEYS = ("data.dir", "data.test_size")


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """A phrase for each key in which the configs differ as experiments."""
    # Keys that a later release added take their defaults. A stored component that can no
    # longer be imported is compared by name.
    with contextlib.suppress(InputError):
        stored = completed(stored)
    there, here = _essence(stored), _essence(wanted)
    return [
        f"{key} ({there.get(key, 'unset')} there, {here.get(key, 'unset')} here)"
        for key in sorted(there.keys() | here.keys())
        if there.get(key) != here.get(key)
    ]


def _essence(config: Mapping[str, Any]) -> dict[str, Any]:
    as_stored = json.loads(json.dumps(config))
    return {
        key: value
        for key, value in flatten_dict(as_stored, sep=".").items()
        if key.partition(".")[0] not in _INCIDENTAL_SECTIONS and key not in _INCIDENTAL_KEYS
    }
