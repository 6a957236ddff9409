"""Starts a run from another run's weights, or from a pretrained network's."""

import dataclasses
import re
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import IMAGENET, Dataset, Preprocess
from ensmix.core.errors import InputError
from ensmix.core.types import PyTree
from ensmix.io import model_files
from ensmix.networks import pretrained
from ensmix.runs.run import Run, load_run
from ensmix.runtime.processes import on_lead
from ensmix.stored.record import RunRecord
from ensmix.training.setup import Setup, build_trainer
from ensmix.training.trainer import TrainState

Key = tuple[str, ...]
_OF_ONE_RUN = "progress"  # The collection of counters, which start again.


def shared_start(experiment: Experiment, begun: RunRecord | None = None) -> Experiment:
    """Returns the one network's experiment for `train.shared_epochs`, with the plainest scoring."""
    left_out = {"predictor", "objective", "averaging", "paper", *experiment.evaluators}
    config = {key: value for key, value in experiment.to_dict().items() if key not in left_out}
    groups = (
        (Experiment.stored(begun.config) if begun else experiment)
        .ensemble.checked()
        .keys["norm_groups"]
    )
    config["name"] = f"{experiment.name}-start"
    config["ensemble"] = {"name": "single", "norm_groups": groups}
    config["train"] |= {"epochs": experiment.train.shared_epochs, "shared_epochs": 0, "folds": 0}
    return Experiment.parse(config)


def check_start(setup: Setup) -> None:
    """Refuses weights to start from that will not fit the model."""
    experiment, variables = setup.experiment, setup.trainer.abstract_state.variables
    if experiment.train.shared_epochs:
        first, _ = build_trainer(shared_start(experiment), setup.encoded_info, setup.devices)
        given = first.abstract_state.variables
        match_weights(variables, given, "The one network of train.shared_epochs")
        variables = given
    for source in (experiment.train.start_from, experiment.encoder.keys.get("weights")):
        if isinstance(source, str) and model_files.is_pretrained(source):
            _check_normalisation(source, setup.dataset.info.preprocess)
    if experiment.train.start_from is not None:
        match_weights(variables, *_read_weights(experiment.train.start_from))


def normalised_as_the_start(
    dataset: Dataset, experiment: Experiment, begun: RunRecord | None
) -> Dataset:
    """Applies `data.normalise=start`. A run that has begun no longer needs its source for that."""
    source = experiment.train.start_from
    if experiment.data_settings.normalise != "start" or source is None:
        return dataset
    if begun is not None:
        preprocess = begun.dataset.preprocess
    elif model_files.is_pretrained(source):
        preprocess = on_lead(model_files.normalisation)(source)
    else:
        preprocess = Run(source).data.preprocess
    info = dataclasses.replace(dataset.info, preprocess=preprocess)
    return dataclasses.replace(dataset, info=info)


def _check_normalisation(source: str, used: Preprocess) -> None:
    """Refuses weights that state a normalisation of their own, if the data is given another."""
    if (stated := on_lead(model_files.normalisation)(source)) not in (IMAGENET, used):
        raise InputError(
            f"{source} was trained on images that are normalised in its own way. Set "
            f'data.normalise to "{stated.mean}, {stated.std}".'
        )


def first_state(setup: Setup, source: str | None) -> TrainState:
    """Returns the initial state, with the weights of any `source`: a run or a pretrained network.

    Whatever the source lacks, such as a BatchEnsemble's factors, starts as usual.
    """
    state = setup.initial_state()
    if source is None:
        return state
    own = flatten_dict(state.variables)
    for key, value in match_weights(state.variables, *_read_weights(source)).items():
        own[key] = np.broadcast_to(value, own[key].shape).copy()
    return state.replace(variables=setup.devices.replicate(unflatten_dict(own)))


def _read_weights(source: str) -> tuple[PyTree, str]:
    """Returns the weights, and what to call their source in a message."""
    if model_files.is_pretrained(source):
        return on_lead(pretrained.variables)(source), source
    return jax.device_get(load_run(source).model.variables), f"The run in {source}"


def match_weights(own: PyTree, given: PyTree, source: str) -> dict[Key, Any]:
    """Returns the given values by their place in `own`. One network's go to every member.

    A head that does not fit, being for other classes, starts afresh.
    """
    remedy = "Start from a single network, or an ensemble like this one, of the same architecture."
    offered = flatten_dict({name: given[name] for name in given if name != _OF_ONE_RUN})
    matched, used = {}, set()
    for key, leaf in flatten_dict(own).items():
        theirs = key if key in offered else _single_network_key(key)
        if theirs in offered and offered[theirs].shape in (leaf.shape, leaf.shape[1:]):
            matched[key] = offered[theirs]
            used.add(theirs)
        elif key[-1] == "kernel" and "head" not in key:
            raise InputError(f"{source} has no {'.'.join(key)} of shape {leaf.shape}. {remedy}")
    if unused := [key for key in offered if key not in used and "head" not in key]:
        raise InputError(f"{source} has {'.'.join(unused[0])}, which would be lost. {remedy}")
    return matched


def _single_network_key(key: Key) -> Key:
    """Strips a deep ensemble's "member_3", and the "member_" of SyncEnsemble BN's names."""
    return tuple(p.removeprefix("member_") for p in key if not re.fullmatch(r"member_\d+", p))
