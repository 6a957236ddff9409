"""Runs a predictor over inputs, each exactly once, whatever the batch size and the devices."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ensmix.dataset import Split, to_float
from ensmix.metrics import LabelledPredictions, Predictions
from ensmix.model import Model
from ensmix.predictors.base import Bound
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import tuning_for
from ensmix.types import Prediction, PyTree


@dataclasses.dataclass(frozen=True)
class Inference:
    devices: Devices
    batch_size: int
    """Rows that go through the model at once. An input is as many as its predictor has passes."""

    def predict(self, predictor: Bound, inputs: np.ndarray) -> Predictions:
        return self.predict_made(predictor, len(inputs), lambda rows: inputs[rows])

    def predict_split(self, predictor: Bound, split: Split) -> LabelledPredictions:
        predictions = self.predict(predictor, split.inputs)
        return LabelledPredictions(**vars(predictions), labels=split.labels, groups=split.groups)

    def predict_made(
        self, predictor: Bound, count: int, make: Callable[[np.ndarray], PyTree]
    ) -> Predictions:
        """For inputs that `make` gives for each batch of row numbers, so are never all held."""
        found = self._over_rows(_predict_batch, predictor, count, make)
        return Predictions(
            probs=np.minimum(np.exp(found.log_probs), 1),
            member_probs=np.exp(found.members),
            scores=found.scores,
        )

    def predict_attacked(self, predictor: Bound, split: Split, epsilon: float) -> Predictions:
        """After one step of FGSM through the whole predictor, in normalised units, unclipped."""
        known = predictor.replace(state=predictor.predictor.known_to_attackers(predictor.state))
        known, attack = jax.device_put(known, self.devices.replicated), self._compiled(_attack)

        def attacked(rows: np.ndarray) -> Array:
            batch = jax.device_put((split.inputs[rows], split.labels[rows]), self.devices.by_row)
            return attack(known, *batch, epsilon)

        return self.predict_made(predictor, len(split), attacked)

    def log_probs(self, predictor: Bound, split: Split) -> np.ndarray:
        inputs = split.inputs
        return self._over_rows(_predict_batch, predictor, len(split), inputs.__getitem__).log_probs

    def features(self, model: Model, split: Split) -> np.ndarray:
        return self._over_rows(Model.features, model, len(split), split.inputs.__getitem__)

    def _over_rows(
        self,
        function: Callable[[PyTree, Array], PyTree],
        using: Bound | Model,
        count: int,
        make: Callable[[np.ndarray], PyTree],
    ) -> PyTree:
        """The last batch is padded and its padding dropped, so `function` compiles once."""
        passes = using.predictor.passes if isinstance(using, Bound) else 1
        size = -(-max(1, self.batch_size // passes) // self.devices.count) * self.devices.count
        using, pieces = jax.device_put(using, self.devices.replicated), []
        for start in range(0, count, size):
            rows = np.arange(start, start + size).clip(max=count - 1)
            batch = self._compiled(to_float)(jax.device_put(make(rows), self.devices.by_row))
            pieces.append(self._compiled(function)(using, batch))
            if start:  # Fetching one batch behind keeps the device busy and its memory flat.
                pieces[-2] = jax.tree.map(np.array, pieces[-2])
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *pieces)

    def _compiled(self, function: Callable) -> Callable:
        return _jit(function, self.devices)


@functools.cache
def _jit(function: Callable, devices: Devices) -> Callable:
    options = tuning_for(devices).compiler_options
    return jax.jit(function, out_shardings=devices.by_row, compiler_options=options)


def _predict_batch(predictor: Bound, inputs: Float[Array, "B ..."]) -> Prediction:
    return predictor(jax.random.key(0), inputs)


def _attack(predictor: Bound, inputs: Array, labels: Int[Array, " B"], epsilon: float) -> Array:
    def loss(x: Float[Array, "B ..."]) -> Float[Array, ""]:
        return -jnp.take_along_axis(
            _predict_batch(predictor, x).log_probs, labels[:, None], 1
        ).sum()

    x = to_float(inputs)
    unit = jnp.array(predictor.model.preprocess.std, ndmin=x.ndim)
    return x + epsilon * unit * jnp.sign(jax.grad(loss)(x))
