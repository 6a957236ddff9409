"""The types that components pass to one another.

Shapes: B rows a step, K members, C classes, S predictions an input. The batch axis comes first
and the member axis second, so that sharding the batch never moves activations between devices.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Protocol

from flax import struct
from jaxtyping import Array, Bool, Float, Int, Shaped

PyTree = Any
Role = Literal["kernel", "factor", "norm", "member_norm", "head", "other"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Problem:
    """The sizes that a component needs to lay out its state."""

    members: int
    num_classes: int
    num_examples: int
    input_shape: tuple[int, ...]
    num_groups: int = 0


class Examples(struct.PyTreeNode):
    """The rows that a sampler chose, as they are stored."""

    inputs: Shaped[Array, "B K ..."]
    labels: Int[Array, "B K"]
    index: Int[Array, "B K"]
    group: Int[Array, "B K"]


class Batch(struct.PyTreeNode):
    """A batch for augmentations to transform. Images are in [0, 1], and are normalised later."""

    inputs: Float[Array, "B K ..."]
    targets: Float[Array, "B K C"]
    labels: Int[Array, "B K"]
    """Each row's class before any mixing."""
    index: Int[Array, "B K"]
    """Each row's position in the training split."""
    group: Int[Array, "B K"]
    """Each row's group; its class, where the data has no groups."""
    mask: Bool[Array, "B K"]
    """Whether each row counts towards the loss."""


Criterion = Callable[[Float[Array, "B K C"], Batch], Float[Array, "B K"]]
"""A function from logits to a loss for each row and member."""


class Prediction(struct.PyTreeNode):
    """A predictor's answer, as log-probabilities, and any other scores that it has."""

    log_probs: Float[Array, "B C"]
    members: Float[Array, "B S C"]
    scores: dict[str, Float[Array, " B"]] = struct.field(default_factory=dict)


class Convolve(Protocol):
    """A function that computes `conv(x * s, kernel)`, with each member's factors `s` if given."""

    def __call__(
        self,
        x: Float[Array, "B K H W C"],
        s: Float[Array, "K C"] | None,
        kernel: Float[Array, "h w C D"],
        stride: int,
        padding: str,
    ) -> Float[Array, "B K H2 W2 D"]: ...


class Layers(Protocol):
    """The layers that an ensemble lends to a network. Each maps `[B, K, ...]` to `[B, K, ...]`."""

    @property
    def train(self) -> bool:
        """Whether this is a training pass."""

    def conv(
        self,
        x: Array,
        features: int,
        size: int,
        *,
        stride: int = 1,
        padding: str = "SAME",
        name: str,
    ) -> Array:
        """Applies a square convolution with no bias. `padding` is "SAME" or "VALID"."""

    def dense(self, x: Array, features: int, *, name: str) -> Array:
        """Applies a dense layer with a bias."""

    def norm(self, x: Array, *, relu: bool = False, name: str) -> Array:
        """Applies batch norm, then a ReLU if asked."""
