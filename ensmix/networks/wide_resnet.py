"""Wide ResNet (Zagoruyko and Komodakis 2016, arXiv:1605.07146)."""

import flax.linen as nn
from jaxtyping import Array, Float

from ensmix.core.component import PositiveInt
from ensmix.core.errors import InputError
from ensmix.core.types import Layers
from ensmix.networks.base import Network


class WideResNet(Network):
    """A 16-channel stem, then three groups of pre-activation blocks."""

    short_name = "wide_resnet"
    needs_images = True

    depth: int = 28
    """6 n + 4, for n blocks in each group."""
    width: PositiveInt = 10
    """The groups have 16, 32 and 64 times this many channels."""

    def __post_init__(self) -> None:
        if self.depth < 10 or (self.depth - 4) % 6:
            below = max(10, self.depth - (self.depth - 4) % 6)
            raise InputError(
                f"network.depth is {self.depth}, but a Wide ResNet's depth is 6 n + 4. "
                f"Use {below} or {below + 6}."
            )
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        x = layers.conv(x, 16, 3, name="stem")
        for group, channels in enumerate((16, 32, 64)):
            for block in range((self.depth - 4) // 6):
                stride = 2 if group > 0 and block == 0 else 1
                name = f"block_{group}_{block}"
                x = _Block(channels * self.width, stride, dropout=self.dropout, name=name)(
                    x, layers
                )
        return layers.norm(x, relu=True, name="final_norm").mean(axis=(2, 3))


class _Block(Network):
    features: int
    stride: int

    @nn.compact
    def __call__(self, x: Array, layers: Layers) -> Array:
        y = layers.norm(x, relu=True, name="norm_0")
        y = layers.conv(y, self.features, 3, stride=self.stride, name="conv_0")
        y = layers.norm(y, relu=True, name="norm_1")
        y = layers.conv(self.dropped(y, layers), self.features, 3, name="conv_1")
        if self.stride > 1 or x.shape[-1] != self.features:
            x = layers.conv(x, self.features, 1, stride=self.stride, name="shortcut")
        return x + y
