"""A multilayer perceptron, for vectors or flattened images."""

import flax.linen as nn
from jaxtyping import Array, Float

from ensmix.core.component import PositiveInt
from ensmix.core.types import Layers
from ensmix.networks.base import Network


class MLP(Network):
    """Dense layers with ReLUs. With no widths, the head makes it a linear model."""

    short_name = "mlp"

    widths: tuple[PositiveInt, ...] = (64, 64)
    """The hidden layers' widths."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K ..."], layers: Layers) -> Float[Array, "B K F"]:
        x = x.reshape(*x.shape[:2], -1)
        for depth, width in enumerate(self.widths):
            x = self.dropped(nn.relu(layers.dense(x, width, name=f"dense_{depth}")), layers)
        return x
