"""A small convolutional network, sized for a CPU."""

from typing import Annotated

import flax.linen as nn
from annotated_types import MinLen
from jaxtyping import Array, Float

from ensmix.core.component import PositiveInt
from ensmix.core.types import Layers
from ensmix.networks.base import Network
from ensmix.networks.pooling import max_pool


class ConvNet(Network):
    """A stem, a 3x3 convolution and a 2x2 max-pool for each further width, and a residual 3x3."""

    short_name = "convnet"
    needs_images = True

    widths: Annotated[tuple[PositiveInt, ...], MinLen(1)] = (32, 64, 128)
    """The channels of the stem, and of each later convolution."""
    stem_size: PositiveInt = 4
    """The side of the first kernel."""
    stem_stride: PositiveInt = 2
    """Its stride."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        x = layers.conv(x, self.widths[0], self.stem_size, stride=self.stem_stride, name="stem")
        x = layers.norm(x, relu=True, name="stem_norm")
        for stage, width in enumerate(self.widths[1:]):
            x = max_pool(layers.conv(x, width, 3, name=f"conv_{stage}"))
            x = layers.norm(x, relu=True, name=f"norm_{stage}")
        y = layers.conv(self.dropped(x, layers), self.widths[-1], 3, name="residual")
        x = x + layers.norm(y, relu=True, name="residual_norm")
        return x.mean(axis=(2, 3))
