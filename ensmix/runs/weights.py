"""Reads the model that a run ended with, or that an export holds."""

import dataclasses

import jax
from flax.traverse_util import flatten_dict

from ensmix.config import build
from ensmix.config.record import RunRecord
from ensmix.core.errors import InputError
from ensmix.core.model import LoadedEncoder, Model, initial_variables
from ensmix.core.types import PyTree
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import ENCODER_WEIGHTS, WEIGHTS
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import context_for


def read_model(folder: RunFolder, record: RunRecord, devices: Devices) -> Model:
    if (run := folder.evaluated_run) is not None and not folder.holds("checkpoints"):
        raise InputError(f"{folder.path} is an evaluation. Give its run, {run.path}.")
    data, encoder = record.dataset, _encoder(folder, record)
    context = dataclasses.replace(context_for(devices), converts_layers=record.converts_layers)
    ensemble = build.ensemble(record.experiment, context, record.num_outputs)
    shape = build.as_members_see_it(data, encoder).input_shape
    like = jax.eval_shape(lambda: initial_variables(ensemble, jax.random.key(0), shape))
    variables = (
        _exported(folder, like) if folder.is_export else last_checkpoint(folder, record, like)
    )
    model = Model(variables, ensemble, data.preprocess, len(data.class_names), encoder)
    return devices.replicate(model)


def _encoder(folder: RunFolder, record: RunRecord) -> LoadedEncoder | None:
    if (encoder := build.encoder(record.experiment)) is None:
        return None
    if (arrays := folder.read_weights(ENCODER_WEIGHTS)) is None:
        raise InputError(f"{folder.path} lacks {ENCODER_WEIGHTS}. Copy all its files.")
    return LoadedEncoder(encoder, arrays.get("weights", {}), arrays["mean"], arrays["std"])


def _exported(folder: RunFolder, like: PyTree) -> PyTree:
    if (variables := folder.read_weights(WEIGHTS)) is None:
        raise InputError(f"The export {folder.path} lacks {WEIGHTS}. Copy all its files.")
    held, wanted = (
        {key: leaf.shape for key, leaf in flatten_dict(tree, sep="/").items()}
        for tree in (variables, like)
    )
    for key in sorted(held.keys() | wanted.keys()):
        if held.get(key) != wanted.get(key):
            how = f"{key} would be {wanted.get(key, 'absent')}, but is {held.get(key, 'absent')}"
            raise folder.disagreement("config.json", f"{how} in {WEIGHTS}")
    return variables


def last_checkpoint(folder: RunFolder, record: RunRecord, like: PyTree) -> PyTree:
    """The weights that training ended on; never those of an earlier checkpoint."""
    step = checkpoints.latest_step(folder.checkpoints)
    if step is None or step < record.total_steps:
        raise InputError(
            f"{folder.checkpoints} lacks the run's last checkpoint. Restore it from a "
            "copy, or delete results.json and train again."
        )
    field = "average" if record.experiment.uses_average else "variables"
    return checkpoints.restore(folder.checkpoints, step, {field: like})[field]
