"""Makes the components that depend on the machine, or on one another."""

import dataclasses
import operator

import flax.linen as nn
import jax
import jax.numpy as jnp

from ensmix.augment.chain import Chain
from ensmix.averaging.base import Averaging, NoAveraging
from ensmix.config.experiment import Experiment
from ensmix.core.component import Component
from ensmix.core.context import Context
from ensmix.core.dataset import UNCHANGED, Dataset, DatasetInfo, Earlier
from ensmix.core.errors import InputError
from ensmix.core.model import LoadedEncoder
from ensmix.data.loading import load_dataset
from ensmix.encoders.base import Encoder, NoEncoder
from ensmix.ensembles import Ensemble
from ensmix.losses.base import CrossEntropy, Loss
from ensmix.predictors import Predictor
from ensmix.runtime.devices import Devices
from ensmix.runtime.inference import Inference
from ensmix.runtime.processes import all_or_none


def augmentation(experiment: Experiment, context: Context | None = None) -> Chain:
    return Chain({key: link.make(context) for key, link in experiment.augment.items()})


def dataset(experiment: Experiment, earlier: Earlier | None = None) -> Dataset:
    needs_validation = augmentation(experiment).needs_validation
    with all_or_none():
        return load_dataset(
            experiment.data.make(), needs_validation=needs_validation, earlier=earlier
        )


def encoder(experiment: Experiment) -> Encoder | None:
    made = experiment.encoder.make()
    return None if isinstance(made, NoEncoder) else made


def as_members_see_it(data: DatasetInfo, loaded: LoadedEncoder | None) -> DatasetInfo:
    """Describes the encoder's vectors, if there is one, in place of the inputs."""
    if loaded is None:
        return data
    inputs = jax.ShapeDtypeStruct((1, *data.input_shape), jnp.float32)
    shape = jax.eval_shape(operator.call, loaded, inputs).shape[1:]
    return dataclasses.replace(data, input_shape=shape, input_dtype="float32", preprocess=UNCHANGED)


def ensemble(experiment: Experiment, context: Context, num_outputs: int) -> Ensemble:
    network, dtype = experiment.network.make(context), jnp.dtype(experiment.train.dtype)
    return experiment.ensemble.make(
        dataclasses.replace(context, network=network, num_outputs=num_outputs, dtype=dtype)
    )


def loss(experiment: Experiment, context: Context) -> Loss | None:
    """None for the cross-entropy, which every ensemble knows by itself."""
    made = experiment.loss.make(context)
    return None if type(made) is CrossEntropy else made


def averaging(experiment: Experiment, context: Context) -> Averaging | None:
    made = experiment.averaging.make(context)
    return None if isinstance(made, NoAveraging) else made


def predictor(experiment: Experiment) -> Predictor:
    if (link := experiment.augment.get("crop_flip")) is None or link.name != "crop_flip":
        return experiment.predictor.make()
    crop = link.checked().keys
    trained_crop = crop["padding"], crop["fill"], crop["flip"]
    return experiment.predictor.make(Context(trained_crop=trained_crop))


def inference(experiment: Experiment, devices: Devices) -> Inference:
    settings, workers = experiment.evaluate, experiment.runtime.workers
    return Inference(devices, settings.batch_size, workers, keeps_logits=settings.save_logits)


def check_images(data: DatasetInfo, origin: str, *parts: Component | nn.Module) -> None:
    """Refuses a part that needs images, if `origin`, a source or an encoder, gives vectors."""
    for part in parts:
        if part.needs_images and len(data.input_shape) != 3:
            raise InputError(
                f"{type(part).__name__} works only on images, but {origin} holds vectors of shape "
                f"{data.input_shape}. Choose another, or other data."
            )
