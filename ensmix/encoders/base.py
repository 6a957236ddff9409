"""The contract of an encoder."""

import abc
import dataclasses
from typing import ClassVar

from jaxtyping import Array, Float

from ensmix.core.component import Component
from ensmix.core.types import PyTree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoder(Component, abc.ABC):
    """A network that is never trained. The ensemble trains on the vectors that it gives."""

    runs_in_onnx: ClassVar[bool] = False
    """Whether a CPU should run it in ONNX Runtime. It must then be one that can be exported."""

    @abc.abstractmethod
    def load(self) -> dict[str, PyTree]:
        """Reads its weights, as nested dictionaries of arrays. They are stored with the run."""

    @abc.abstractmethod
    def encode(self, weights: PyTree, inputs: Float[Array, "B ..."]) -> Float[Array, "B F"]:
        """Turns normalised inputs into vectors. Runs under `jax.jit`."""

    def in_bfloat16(self, weights: PyTree) -> PyTree | None:
        """Returns weights with which `encode` multiplies in bfloat16, if it may do so on a CPU."""
        return None

    def embedding(self, vectors: Float[Array, "B F"]) -> Float[Array, "B E"]:
        """Returns the part of each vector by which inputs are compared: by default, all of it."""
        return vectors


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoEncoder(Encoder):
    """The members take the inputs themselves."""

    short_name = "none"

    def load(self) -> dict[str, PyTree]:
        return {}

    def encode(self, weights: PyTree, inputs: Array) -> Array:
        return inputs
