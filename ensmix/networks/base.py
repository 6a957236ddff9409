"""The contract of a network."""

from typing import Annotated, ClassVar

import flax.linen as nn
from annotated_types import Interval
from jaxtyping import Array, Float

from ensmix.core.component import Component
from ensmix.core.types import Layers


class Network(Component, nn.Module, kw_only=True):
    """A Flax module from inputs to features. The ensemble adds the head."""

    shares_flax_layers: ClassVar[bool] = False
    """Whether a layer that it makes without `layers` is meant to be the same for all members."""

    dropout: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    """The rate of dropout, inside each block."""

    def __call__(self, x: Float[Array, "B K ..."], layers: Layers) -> Float[Array, "B K F"]:
        raise NotImplementedError

    @nn.nowrap
    def dropped(self, x: Array, layers: Layers) -> Array:
        """Applies dropout, in any pass that has a "dropout" key.

        In prediction all rows share one mask, so that none depends on its place in the batch.
        """
        if not self.dropout or not self.has_rng("dropout"):
            return x
        return nn.Dropout(self.dropout, () if layers.train else (0,), deterministic=False)(x)
