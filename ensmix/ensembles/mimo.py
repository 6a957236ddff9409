"""MIMO (Havasi et al. 2021, arXiv:2010.06610)."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import PositiveInt
from ensmix.ensembles.base import Ensemble, head
from ensmix.ensembles.plain_layers import PlainLayers


class MIMO(Ensemble):
    """One plain network takes K inputs, joined along their channels, and has a head for each."""

    short_name = "mimo"
    member_losses = "sum"

    size: PositiveInt = 3
    sampler: str = "repeated"
    repetitions: PositiveInt = 4
    """How often each example occurs in a member's batch, each time with other companions."""

    @nn.nowrap
    def sampler_options(self) -> dict[str, Any]:
        return {"repetitions": self.repetitions} if self.sampler == "repeated" else {}

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        layers = PlainLayers(train, self.convolve, self.norm_groups)
        joined = jnp.concatenate(jnp.split(inputs, self.size, axis=1), axis=-1)
        features = self.network(joined.astype(self.dtype), layers).astype(jnp.float32)
        features = jnp.repeat(features, self.size, axis=1)  # An objective may change each member's.
        self.sow("intermediates", "features", features)
        of_every_head = jnp.split(
            head(layers, features, self.size * self.num_outputs), self.size, -1
        )
        return jnp.concatenate([x[:, k : k + 1] for k, x in enumerate(of_every_head)], axis=1)
