"""A trained model: everything that a predictor may use."""

import dataclasses
import operator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.dataset import UNCHANGED, DatasetInfo, Preprocess
from ensmix.core.types import PyTree


class Forward(NamedTuple):
    features: Float[Array, "B K F"]
    """The input of each member's head. It is None for an ensemble that sows no features."""
    logits: Float[Array, "B K outputs"]
    """The logits of the classes, then any extra outputs."""
    embedding: Float[Array, "B E"]
    """A vector for comparing inputs: the encoder's, or else the first member's features."""


class LoadedEncoder(struct.PyTreeNode):
    """An `Encoder` with its weights, and the mean and deviation of its training vectors."""

    encoder: Any = struct.field(pytree_node=False)
    weights: PyTree
    mean: Float[Array, "1 F"] | None = None
    std: Float[Array, "1 F"] | None = None
    is_applied: bool = struct.field(pytree_node=False, default=False)
    """Whether the inputs have already been encoded."""

    def __call__(self, inputs: Float[Array, "B ..."]) -> Float[Array, "B F"]:
        # Safeguards that are fitted to one device's vectors must hold for another's.
        with jax.default_matmul_precision("highest"):
            return inputs if self.is_applied else self.encoder.encode(self.weights, inputs)

    def standardised(self, vectors: Any) -> Any:
        return vectors if self.mean is None else (vectors - self.mean) / self.std

    def as_arrays(self) -> dict[str, PyTree]:
        return {"weights": self.weights, "mean": self.mean, "std": self.std}


class Model(struct.PyTreeNode):
    """An ensemble with its weights. As a pytree, it passes through `jax.jit` and `jax.grad`."""

    variables: PyTree
    ensemble: nn.Module = struct.field(pytree_node=False)
    preprocess: Preprocess = struct.field(pytree_node=False)
    num_classes: int = struct.field(pytree_node=False)
    encoder: LoadedEncoder | None = None
    """A frozen network under the members. Its weights are not in `variables`."""

    @property
    def log_weights(self) -> Float[Array, " K"]:
        """The log of each member's weight in the ensemble's prediction."""
        return self.ensemble.log_weights(self.variables["params"])

    def encode(self, inputs: Float[Array, "B ..."]) -> Float[Array, "B ..."]:
        """Does the work that all members share: normalises the inputs, and runs any encoder."""
        normalised = self.preprocess(inputs)
        return normalised if self.encoder is None else self.encoder(normalised)

    def forward(
        self, inputs: Float[Array, "B ..."], dropout_key: PRNGKeyArray | None = None
    ) -> Forward:
        """Gives every member's features and logits for each input, in one pass."""
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        encoded = self.encode(inputs)
        logits, sown = self.ensemble.apply(
            self.variables, self._tile(encoded), train=False, rngs=rngs, mutable="intermediates"
        )
        features: Any = sown.get("intermediates", {}).get("features", [None])[0]
        if self.encoder is not None:
            return Forward(features, logits, self.encoder.encoder.embedding(encoded))
        first: Any = None if features is None else features[:, 0]
        return Forward(features, logits, first)

    def logits(
        self, inputs: Float[Array, "B ..."], dropout_key: PRNGKeyArray | None = None
    ) -> Float[Array, "B K outputs"]:
        return self.forward(inputs, dropout_key).logits

    def features(self, inputs: Float[Array, "B ..."]) -> Float[Array, "B K F"]:
        return self.forward(inputs).features

    def embedding(self, inputs: Float[Array, "B ..."]) -> Float[Array, "B E"]:
        return self.forward(inputs).embedding

    def on_vectors(self) -> "Model":
        """Returns the same model, for inputs that have been through `encode`."""
        encoder = self.encoder and self.encoder.replace(weights={}, is_applied=True)
        return self.replace(preprocess=UNCHANGED, encoder=encoder)

    def with_statistics_of(self, inputs: Float[Array, "B ..."]) -> "Model":
        """Returns the model after one update of its batch norms' running statistics."""
        _, updated = self.ensemble.apply(
            self.variables, self._tile(self.encode(inputs)), train=True, mutable="batch_stats"
        )
        return self.replace(variables={**self.variables, **updated})

    def _tile(self, encoded: Float[Array, "B ..."]) -> Float[Array, "B K ..."]:
        shared = encoded if self.encoder is None else self.encoder.standardised(encoded)
        return jnp.repeat(shared[:, None], self.ensemble.size, axis=1)


def encoded_info(data: DatasetInfo, encoder: LoadedEncoder | None) -> DatasetInfo:
    """Describes what the members are given: the encoder's vectors if there is one, or the data."""
    if encoder is None:
        return data
    inputs = jax.ShapeDtypeStruct((1, *data.input_shape), jnp.float32)
    shape = jax.eval_shape(operator.call, encoder, inputs).shape[1:]
    return dataclasses.replace(data, input_shape=shape, input_dtype="float32", preprocess=UNCHANGED)


def initial_variables(
    ensemble: nn.Module, key: PRNGKeyArray, input_shape: tuple[int, ...]
) -> dict[str, PyTree]:
    """Initialises the variables, leaving out the sown losses, which belong to one pass."""
    variables = ensemble.init(key, jnp.zeros((1, ensemble.size, *input_shape)), train=False)
    return {name: values for name, values in variables.items() if name != "losses"}


def bytes_of(arrays: PyTree) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(arrays))
