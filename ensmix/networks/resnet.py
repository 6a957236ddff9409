"""ResNet (He et al. 2016, arXiv:1512.03385), with the 3x3 stem that suits small images."""

from typing import Annotated

import flax.linen as nn
from annotated_types import MinLen
from jaxtyping import Array, Float

from ensmix.fields import PositiveInt
from ensmix.networks.base import Network
from ensmix.types import Layers


class ResNet(Network):
    """Groups of basic blocks. The defaults are ResNet-18."""

    short_name = "resnet"
    needs_images = True

    blocks: Annotated[tuple[PositiveInt, ...], MinLen(1)] = (2, 2, 2, 2)
    """How many each group has."""
    width: PositiveInt = 64
    """The first group's channels. Each later group doubles them, and halves the image."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        x = layers.norm(layers.conv(x, self.width, 3, name="stem"), relu=True, name="stem_norm")
        for group, count in enumerate(self.blocks):
            for block in range(count):
                stride, name = 2 if group > 0 and block == 0 else 1, f"block_{group}_{block}"
                x = _Block(self.width * 2**group, stride, dropout=self.dropout, name=name)(
                    x, layers
                )
        return x.mean(axis=(2, 3))


class _Block(Network):
    features: int
    stride: int

    @nn.compact
    def __call__(self, x: Array, layers: Layers) -> Array:
        y = layers.conv(x, self.features, 3, stride=self.stride, name="conv_0")
        y = self.dropped(layers.norm(y, relu=True, name="norm_0"), layers)
        y = layers.norm(layers.conv(y, self.features, 3, name="conv_1"), name="norm_1")
        if self.stride > 1:
            x = layers.conv(x, self.features, 1, stride=self.stride, name="shortcut")
            x = layers.norm(x, name="shortcut_norm")
        return nn.relu(x + y)
