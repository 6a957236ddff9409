"""A predictor as a plain function, which runs without ensmix and on any platform."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from ensmix.core.dataset import DatasetInfo, to_float
from ensmix.core.errors import InputError, UnsupportedOnnxError
from ensmix.core.model import bytes_of
from ensmix.layers.convolution import convolve
from ensmix.predictors.base import FittedPredictor
from ensmix.predictors.members import shown_scores
from ensmix.runtime.onnx import MOST_FILE_BYTES

Outputs = dict[str, jax.Array]


def portable(predictor: FittedPredictor) -> Callable[[jax.Array], Outputs]:
    """Returns the predictor as a function in full float32 with plain convolutions, on any host."""
    if (size := bytes_of(predictor)) > MOST_FILE_BYTES:
        raise UnsupportedOnnxError(
            f"This model's weights take {size / 1e9:.2f} GB, and an export's ONNX and jax.export "
            f"files can hold {MOST_FILE_BYTES / 1e9:g} GB.",
            "Predict with the run itself, or train a smaller network or fewer members.",
        )
    ensemble = predictor.model.ensemble.clone(convolve=convolve, dtype=jnp.float32)
    on_host = jax.device_get(predictor.replace(model=predictor.model.replace(ensemble=ensemble)))

    def function(inputs: jax.Array) -> Outputs:
        with jax.default_matmul_precision("highest"):
            answer = jax.tree.map(jnp.asarray, on_host)(jax.random.key(0), to_float(inputs))
        scores = shown_scores(predictor.model, answer.scores)
        probs, safeguards = jnp.exp(answer.log_probs), on_host.safeguards
        return {
            "probabilities": probs,
            "member_probabilities": jnp.exp(answer.members),
            **(safeguards.decisions(probs, answer.scores) if safeguards else {}),
            **{f"score_{name}": scores[name] for name in sorted(scores)},
        }

    return function


def as_onnx(predictor: FittedPredictor, data: DatasetInfo) -> bytes:
    from ensmix.runtime.onnx.conversion import to_onnx  # ONNX is slow to import.

    return to_onnx(portable(predictor), "inputs", _any_batch(data))


def as_jax_export(predictor: FittedPredictor, data: DatasetInfo) -> bytes:
    return serialise(portable(predictor), _any_batch(data))


def serialise(function: Callable[[jax.Array], Outputs], inputs: jax.ShapeDtypeStruct) -> bytes:
    """Serialises a function in the format of `jax.export`."""
    setting = "jax_traceback_in_locations_limit"  # Or it would name this machine's source files.
    usual = jax.config.values[setting]
    jax.config.update(setting, 0)
    try:
        exported = jax.export.export(jax.jit(function), platforms=("cpu", "cuda", "tpu"))(inputs)
        return bytes(exported.serialize())
    except TypeError as error:
        if "_DimExpr" not in str(error):
            raise
        raise InputError(
            "An export takes batches of any size, but this model needs that size as a Python "
            "number. In your own code, write x.shape[0] in place of len(x)."
        ) from error
    finally:
        jax.config.update(setting, usual)


def _any_batch(data: DatasetInfo) -> jax.ShapeDtypeStruct:
    shape = (*jax.export.symbolic_shape("batch"), *data.input_shape)
    return jax.ShapeDtypeStruct(shape, data.input_dtype)
