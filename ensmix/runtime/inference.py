"""Runs a predictor over inputs, each exactly once, whatever the batch size and the devices."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ensmix.core.attack import attacked
from ensmix.core.dataset import LazyImages, Preprocess, Split, to_float
from ensmix.core.model import LoadedEncoder, Model
from ensmix.core.types import Prediction, PyTree
from ensmix.io.machine import thread_map
from ensmix.metrics import LabelledPredictions, Predictions
from ensmix.predictors.base import FittedPredictor
from ensmix.runtime.devices import Devices
from ensmix.runtime.onnx.encoding import encode_in_onnx
from ensmix.runtime.tuning import compiler_options, encodes_in_onnx, in_bfloat16
from ensmix.runtime.vector_cache import VectorCache

Inputs = np.ndarray | LazyImages


@dataclasses.dataclass(frozen=True)
class HeldBatches:
    """Inputs that stay on the devices, to be predicted again and again."""

    batches: list[Array]
    count: int


@dataclasses.dataclass(frozen=True)
class Inference:
    """A batch runner. Each process reads its share of a batch, and all get every prediction."""

    devices: Devices
    batch_size: int
    workers: int | None = None
    cache: VectorCache | None = None
    keeps_logits: bool = False
    may_round: bool = False
    """Whether an encoder may use bfloat16. Answers for new images never do."""

    def sized_for(self, count: int) -> Self:
        """Sets the batch size to 1 if there are so few inputs that a batch is mostly padding."""
        return dataclasses.replace(self, batch_size=1) if 4 * count <= self.batch_size else self

    def held(self, inputs: Inputs) -> HeldBatches:
        return HeldBatches([*self._batches(inputs)], len(inputs))

    def predict_held(self, predictor: FittedPredictor, held: HeldBatches) -> Predictions:
        """Predicts with a predictor that is on the devices already, and that has no encoder."""
        return on_host(self._map_batches(predict_batch, predictor, held.batches, held.count))

    def predict(self, predictor: FittedPredictor, inputs: Inputs) -> Predictions:
        found = on_host(self._log_predictions(predictor, inputs))
        logits = self.logits(predictor.model, inputs) if self.keeps_logits else None
        return dataclasses.replace(found, member_logits=logits)

    def predict_split(self, predictor: FittedPredictor, split: Split) -> LabelledPredictions:
        return with_labels(self.predict(predictor, split.inputs), split)

    def predict_transformed(
        self, predictor: FittedPredictor, inputs: Inputs, make: Callable[[np.ndarray], np.ndarray]
    ) -> Predictions:
        """Predicts the inputs that `make` gives in place of each batch of rows of `inputs`."""
        return on_host(self._over_rows(predict_batch, predictor, inputs, make))

    def predict_attacked(
        self, predictor: FittedPredictor, split: Split, epsilon: float, steps: int = 1
    ) -> Predictions:
        """Predicts after an attack through the whole predictor. Pixels may leave their range.

        `epsilon` is in normalised units.
        """
        known = predictor.replace(state=predictor.predictor.known_to_attackers(predictor.state))
        known, attack = (
            self.devices.replicate(known),
            jitted(_attack(steps), self.devices, sharded=True),
        )
        predictions = self._over_rows(
            predict_batch,
            predictor,
            split.inputs,
            lambda rows: (split.inputs[rows], split.labels[rows]),
            lambda batch: attack(known, *batch, epsilon),
        )
        return on_host(predictions)

    def log_predictions(self, predictor: FittedPredictor, split: Split) -> Prediction:
        return self._log_predictions(predictor, split.inputs)

    def logits(self, model: Model, inputs: Inputs) -> np.ndarray:
        return self._over_rows(Model.logits, *self._encode_ahead(model, inputs))

    def features(self, model: Model, split: Split) -> np.ndarray:
        return self._over_rows(Model.features, *self._encode_ahead(model, split.inputs))

    def embeddings(self, model: Model, split: Split) -> np.ndarray:
        return self._over_rows(Model.embedding, *self._encode_ahead(model, split.inputs))

    def vectors(self, model: Model, inputs: Inputs) -> np.ndarray:
        """Returns the encoder's vectors, before they are standardised."""
        assert model.encoder is not None
        return self.encode(model.encoder, model.preprocess, inputs)

    def encode(self, encoder: LoadedEncoder, preprocess: Preprocess, inputs: Inputs) -> np.ndarray:
        """Returns those vectors for an encoder that has no members on it yet."""
        rounded = in_bfloat16(encoder, self.devices) if self.may_round else None
        unscaled = (rounded or encoder).replace(mean=None, std=None)
        bare = Model({}, cast(Any, None), preprocess, 0, unscaled)
        encode = functools.partial(self._over_rows, Model.encode, bare)
        if not rounded and encodes_in_onnx(encoder, self.devices):
            encode = functools.partial(encode_in_onnx, bare)
        if self.cache is None:
            return encode(inputs)
        return self.cache.get_or_encode(_encoder_key(bare, inputs.shape[1:]), inputs, encode)

    def _log_predictions(self, predictor: FittedPredictor, inputs: Inputs) -> Prediction:
        if all(part.takes_vectors for part in predictor.predictor.parts()):
            model, inputs = self._encode_ahead(predictor.model, inputs)
            predictor = predictor.replace(model=model)
        return self._over_rows(predict_batch, predictor, inputs)

    def _encode_ahead(self, model: Model, inputs: Inputs) -> tuple[Model, Inputs]:
        if model.encoder and (self.cache or encodes_in_onnx(model.encoder, self.devices)):
            return model.on_vectors(), self.vectors(model, inputs)
        return model, inputs

    def _over_rows(
        self,
        function: Callable[[PyTree, Array], PyTree],
        using: FittedPredictor | Model,
        inputs: Inputs,
        read: Callable[[np.ndarray], PyTree] | None = None,
        convert: Callable[[PyTree], Array] | None = None,
    ) -> PyTree:
        """Computes `function(using, convert(read(rows)))` over all the rows of `inputs`."""
        passes = using.predictor.passes if isinstance(using, FittedPredictor) else 1
        batches = self._batches(inputs, passes, read, convert)
        return self._map_batches(function, self.devices.replicate(using), batches, len(inputs))

    def _batches(
        self,
        inputs: Inputs,
        passes: int = 1,
        read: Callable[[np.ndarray], PyTree] | None = None,
        convert: Callable[[PyTree], Array] | None = None,
    ) -> Iterator[Array]:
        """Yields batches on the devices. The last is padded, so that only one shape compiles."""
        devices, count = self.devices, len(inputs)
        size = -(-max(1, self.batch_size // passes) // devices.count) * devices.count
        convert = convert or jitted(to_float, devices, sharded=True)

        def own(start: int) -> PyTree:
            rows = devices.own_share(np.arange(start, start + size).clip(max=count - 1))
            return read(rows) if read else inputs[rows]

        starts, lazy = range(0, count, size), isinstance(inputs, LazyImages)
        for share in thread_map(own, starts, self.workers, ahead=1) if lazy else map(own, starts):
            yield convert(devices.shard(share))

    def _map_batches(
        self,
        function: Callable[[PyTree, Array], PyTree],
        using: FittedPredictor | Model,
        batches: Iterable[Array],
        count: int,
    ) -> PyTree:
        """Returns the first `count` rows of the results, which leaves out the padding."""
        compiled, pieces = jitted(function, self.devices), []
        for batch in batches:
            pieces.append(compiled(using, batch))
            if len(pieces) > 1:  # Fetching one batch behind keeps the device busy, its memory flat.
                pieces[-2] = jax.tree.map(np.array, pieces[-2])
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *pieces)


def _encoder_key(model: Model, input_shape: tuple[int, ...]) -> str:
    """Returns a key for the cache that changes whenever the encoder's vectors would."""
    assert model.encoder is not None
    crc = zlib.crc32(repr((model.encoder.encoder, model.preprocess)).encode())
    for leaf in jax.tree.leaves(model.encoder.weights):
        crc = zlib.crc32(np.ascontiguousarray(leaf).view(np.uint8).data, crc)
    kind = type(model.encoder.encoder)
    if not kind.__module__.startswith("ensmix."):
        # Its program shows an edit even where there is no source to read, as in a notebook.
        blank = jax.ShapeDtypeStruct((1, *input_shape), np.float32)
        crc = zlib.crc32(jax.jit(Model.encode).lower(model, blank).as_text().encode(), crc)
    return f"{kind.__name__}-{crc:08x}"


@functools.cache
def jitted(function: Callable, devices: Devices, *, sharded: bool = False) -> Callable:
    placement = devices.by_row if sharded else devices.replicated
    options = compiler_options(devices)
    return jax.jit(function, out_shardings=placement, compiler_options=options)


def on_host(predictions: PyTree) -> Predictions:
    return Predictions(
        probs=np.minimum(np.exp(predictions.log_probs), 1),
        member_probs=np.exp(predictions.members),
        scores=predictions.scores,
    )


def with_labels(predictions: Predictions, split: Split) -> LabelledPredictions:
    return LabelledPredictions(
        **vars(predictions), labels=split.labels, groups=split.groups, files=split.files
    )


def predict_batch(predictor: FittedPredictor, inputs: Float[Array, "B ..."]) -> Prediction:
    return predictor(jax.random.key(0), inputs)


@functools.cache
def _attack(steps: int) -> Callable[..., Array]:
    def attack(
        predictor: FittedPredictor, inputs: Array, labels: Int[Array, " B"], epsilon: float
    ) -> Array:
        def loss(x: Float[Array, "B ..."]) -> Float[Array, ""]:
            log_probs = predict_batch(predictor, x).log_probs
            return -jnp.take_along_axis(log_probs, labels[:, None], 1).sum()

        unit = jnp.array(predictor.model.preprocess.std, ndmin=inputs.ndim)
        return attacked(loss, to_float(inputs), epsilon * unit, steps)

    return attack
