"""The contract of an ensemble."""

from typing import ClassVar, Literal

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from ensmix.fields import PositiveInt
from ensmix.layers.convolution import Convolve, convolve
from ensmix.types import Layers, Role

_ROLE_OF_NAME: dict[str, Role] = {
    "kernel": "kernel",
    "r": "factor",
    "s": "factor",
    "scale": "norm",
    "offset": "norm",
    "member_scale": "member_norm",
    "member_offset": "member_norm",
}


class Ensemble(nn.Module):
    """A Flax module from `inputs[B, K, ...]` to `logits[B, K, C]`.

    A subclass lends the network its own kind of `layers`, or overrides `__call__`. While training
    it has the random streams "dropout" and "sample", and whatever it sows into the "losses"
    collection is added to the loss.
    """

    supplied: ClassVar[tuple[str, ...]] = ("network", "num_outputs", "dtype", "convolve")
    """Fields that come from the rest of the experiment, and so are not config keys."""
    member_losses: ClassVar[Literal["mean", "sum"]] = "mean"

    network: nn.Module
    num_outputs: int
    dtype: DTypeLike = jnp.float32
    convolve: Convolve = convolve

    size: PositiveInt = 4
    """K, the number of members."""
    sampler: str = "tiled"
    """With "tiled" every member sees the whole batch; with "dealt" each sees its own share."""

    def layers(self, train: bool) -> Layers:
        raise NotImplementedError

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        layers = self.layers(train)
        features = self.network(inputs.astype(self.dtype), layers).astype(jnp.float32)
        self.sow("intermediates", "features", features)
        # The head stays in float32: bfloat16 logits are too coarse to be calibrated.
        return layers.dense(features, self.num_outputs, name="head")

    @nn.nowrap
    def role(self, path: tuple[str, ...]) -> Role:
        """What the parameter at `path` is for. Weight decay selects parameters by their role."""
        role = _ROLE_OF_NAME.get(path[-1], "other")
        return "head" if "head" in path and role != "factor" else role
