"""Starts a run from another run's weights."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ensmix.config.loading import checked_config
from ensmix.config.overrides import overridden
from ensmix.errors import InputError
from ensmix.job import Job
from ensmix.run import load_run
from ensmix.runtime.folder import RunFolder
from ensmix.step import TrainState
from ensmix.types import PyTree

Key = tuple[str, ...]


def shared_start_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The one network that `train.shared_epochs` trains first."""
    changes = {
        "name": f"{config['name']}-start",
        "ensemble.name": "single",
        "train.epochs": config["train"]["shared_epochs"],
        "train.shared_epochs": 0,
    }
    unscored = {
        key: config[key] for key in config.keys() - {"predictor", "shift", "probe", "paper"}
    }
    return checked_config(overridden(unscored | {"ensemble": {}}, changes))


def check_start(job: Job) -> None:
    """Before anything is trained: whether the weights to start from will fit."""
    if (folder := job.config["train"]["start_from"]) is not None:
        _matched(job.abstract_state.variables, load_run(folder).model.variables, folder)


def first_state(job: Job, folder: RunFolder) -> TrainState:
    """Whatever the other run lacks, such as a BatchEnsemble's factors, starts as usual."""
    state, settings = job.initial_state(), job.config["train"]
    source = folder.start.path if settings["shared_epochs"] else settings["start_from"]
    if source is None:
        return state
    own = flatten_dict(state.variables)
    own |= _matched(state.variables, load_run(source).model.variables, source)
    return state.replace(variables=jax.device_put(unflatten_dict(own), job.devices.replicated))


def _matched(own: PyTree, given: PyTree, source: Path | str) -> dict[Key, np.ndarray]:
    """Given values by their place in `own`. One network's go to every member."""
    offered, matched = flatten_dict(jax.device_get(given)), {}
    for key, leaf in flatten_dict(own).items():
        value = offered.get(key, offered.get(_in_one_network(key)))
        if value is not None and value.shape in (leaf.shape, leaf.shape[1:]):
            matched[key] = np.broadcast_to(value, leaf.shape).copy()
        elif key[-1] == "kernel" and "head" not in key:  # A head for other classes starts afresh.
            raise InputError(
                f"The run in {source} has no {'.'.join(key)} of shape {leaf.shape} to start from. "
                "Give a single network, or an ensemble like this one, of the same architecture."
            )
    return matched


def _in_one_network(key: Key) -> Key:
    """Without a deep ensemble's "member_3", or the "member_" of SyncEnsemble BN's names."""
    return tuple(p.removeprefix("member_") for p in key if not re.fullmatch(r"member_\d+", p))
