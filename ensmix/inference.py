"""Runs a predictor over inputs, each exactly once, whatever the batch size and the devices."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ensmix.dataset import Split, to_float
from ensmix.metrics import LabelledPredictions, Predictions
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import tuning_for
from ensmix.types import PredictFn, PyTree


def predict(
    predictor: PredictFn, inputs: np.ndarray, devices: Devices, batch_size: int
) -> Predictions:
    """The last batch is padded and its padding dropped, so the predictor compiles once."""
    size = -(-batch_size // devices.count) * devices.count
    predictor = jax.device_put(predictor, devices.replicated)
    predict_batch, pieces = batch_predictor(devices), []
    for number, start in enumerate(range(0, len(inputs), size)):
        rows = np.arange(start, start + size).clip(max=len(inputs) - 1)
        batch = jax.device_put(inputs[rows], devices.by_row)
        pieces.append(predict_batch(predictor, np.int32(number), batch))
        if number:  # Fetching one batch behind keeps the device busy and its memory flat.
            pieces[-2] = jax.device_get(pieces[-2])
    joined = jax.tree.map(lambda *parts: np.concatenate(parts)[: len(inputs)], *pieces)
    return Predictions(**joined)


def predict_split(
    predictor: PredictFn, split: Split, devices: Devices, batch_size: int
) -> LabelledPredictions:
    predictions = predict(predictor, split.inputs, devices, batch_size)
    return LabelledPredictions(**vars(predictions), labels=split.labels, groups=split.groups)


@functools.cache
def batch_predictor(devices: Devices) -> jax.stages.Wrapped:
    return jax.jit(_predict_batch, compiler_options=tuning_for(devices).compiler_options)


def _predict_batch(predictor: PredictFn, number: Int[Array, ""], inputs: Array) -> PyTree:
    prediction = predictor(jax.random.fold_in(jax.random.key(0), number), to_float(inputs))
    return {
        "probs": jnp.minimum(jnp.exp(prediction.log_probs), 1),
        "member_probs": jnp.exp(prediction.members),
        "scores": prediction.scores,
    }
