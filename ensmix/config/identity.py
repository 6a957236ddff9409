"""Whether two configs are the same experiment."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from flax.traverse_util import flatten_dict

from ensmix.config.schema import completed
from ensmix.errors import InputError

# Keys, or whole sections, that leave the trained weights as they are.
_EVALUATION = {"predictor", "data.test_size"}
_INCIDENTAL = {"name", "scale", "paper", "runtime", "evaluate", "data.dir", *_EVALUATION}


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """A phrase for each key in which the configs differ as experiments."""
    return [text for key, text in _changes(stored, wanted) if not _among(key, _INCIDENTAL)]


def evaluation_differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """Likewise for the keys that change only the results."""
    return [text for key, text in _changes(stored, wanted) if _among(key, _EVALUATION)]


def _among(key: str, names: set[str]) -> bool:
    return key in names or key.partition(".")[0] in names


def _changes(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[tuple[str, str]]:
    # Keys that a later release added take their defaults. A stored component that can no
    # longer be imported is compared by name.
    with contextlib.suppress(InputError):
        stored = completed(stored)
    there, here = (flatten_dict(json.loads(json.dumps(c)), sep=".") for c in (stored, wanted))
    return [
        (key, f"{key} ({there.get(key, 'unset')} there, {here.get(key, 'unset')} here)")
        for key in sorted(there.keys() | here.keys())
        if there.get(key) != here.get(key)
    ]
