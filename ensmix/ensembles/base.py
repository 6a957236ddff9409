"""The contract of an ensemble."""

import dataclasses
import math
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from ensmix.core.component import Component, Derived, PositiveInt
from ensmix.core.context import Context
from ensmix.core.types import Batch, Convolve, Criterion, Layers, PyTree, Role
from ensmix.layers.convolution import convolve

_ROLE_OF_NAME: dict[str, Role] = {
    "kernel": "kernel",
    "r": "factor",
    "s": "factor",
    "scale": "norm",
    "offset": "norm",
    "member_scale": "member_norm",
    "member_offset": "member_norm",
}


class Ensemble(Component, nn.Module):
    """A Flax module from `inputs[B, K, ...]` to `logits[B, K, C]`.

    A subclass lends the network its own kind of `layers`, or overrides `__call__`. While training
    it has the random streams "dropout" and "sample", and whatever it sows into the "losses"
    collection is added to the loss.
    """

    member_losses: ClassVar[Literal["mean", "sum"]] = "mean"

    network: Derived[nn.Module]
    num_outputs: Derived[int]
    dtype: Derived[DTypeLike] = jnp.float32
    convolve: Derived[Convolve] = convolve

    size: PositiveInt = 4
    """K, the number of members."""
    sampler: str = "tiled"
    """How a batch is shared among the members: "tiled", "dealt", "independent" or "repeated"."""
    norm_groups: PositiveInt = dataclasses.field(default=1, kw_only=True)
    """Shared batch norm takes its statistics in this many parts of a batch, or as many as fit."""
    converts_layers: bool = dataclasses.field(default=True, kw_only=True)
    """Whether a BatchEnsemble also gives factors to linen's own layers, such as `nn.Dense`."""

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        assert context.network is not None
        return cls(
            network=context.network,
            num_outputs=context.num_outputs,
            dtype=context.dtype,
            convolve=context.convolve or convolve,
            **keys,
        )

    def layers(self, train: bool) -> Layers:
        raise NotImplementedError

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        layers = self.layers(train)
        features = self.network(inputs.astype(self.dtype), layers).astype(jnp.float32)
        self.sow("intermediates", "features", features)
        return head(layers, features, self.num_outputs)

    @nn.nowrap
    def loss(
        self,
        params: PyTree,
        logits: Float[Array, "B K C"],
        batch: Batch,
        criterion: Criterion,
    ) -> Float[Array, ""]:
        """Returns the loss of all members. `criterion` is the config's loss."""
        return self.reduce(criterion(logits, batch), batch.mask)

    @nn.nowrap
    def reduce(self, values: Float[Array, "B K"], mask: Bool[Array, "B K"]) -> Float[Array, ""]:
        """Averages over the rows, then sums or averages over members as `member_losses` says."""
        by_member = masked_mean(values, mask)
        return by_member.sum() if self.member_losses == "sum" else by_member.mean()

    @nn.nowrap
    def parameter_loss(self, params: PyTree) -> Float[Array, ""]:
        """Returns a term that is added once to the loss of any objective."""
        return jnp.zeros(())

    @nn.nowrap
    def log_weights(self, params: PyTree) -> Float[Array, " K"]:
        """Returns the members' log-weights in the prediction. By default they are equal."""
        return jnp.full(self.size, -math.log(self.size))

    @nn.nowrap
    def sampler_options(self) -> dict[str, Any]:
        """Returns any further arguments for the ensemble's sampler."""
        return {}

    @nn.nowrap
    def one_member(self) -> "Ensemble | None":
        """Returns one member, if members are separate networks with variables under "member_k"."""
        return None

    @nn.nowrap
    def role(self, path: tuple[str, ...]) -> Role:
        """Returns the role of the parameter at `path`. Weight decay selects parameters by role."""
        role = _ROLE_OF_NAME.get(path[-1], "other")
        return "head" if "head" in path and role != "factor" else role


def head(layers: Layers, features: Float[Array, "B K F"], outputs: int) -> Float[Array, "B K C"]:
    """Applies the last layer in full float32, since coarser logits cannot be calibrated.

    By default a GPU would round the factors of a float32 product to 11 bits, and a TPU to 8.
    """
    with jax.default_matmul_precision("highest"):
        return layers.dense(features, outputs, name="head")


def masked_mean(values: Float[Array, "B ..."], mask: Bool[Array, "B ..."]) -> Float[Array, "..."]:
    """Averages over the rows where `mask` is true."""
    counted = mask.astype(values.dtype)
    return (values * counted).sum(axis=0) / jnp.maximum(counted.sum(axis=0), 1)
