"""ResNet (He et al. 2016, arXiv:1512.03385)."""

from typing import Annotated, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from annotated_types import MinLen
from jaxtyping import Array, Float

from ensmix.core.component import Count, PositiveInt
from ensmix.core.types import Layers
from ensmix.networks.base import Network
from ensmix.networks.pooling import overlapping_max_pool


class ResNet(Network):
    """Groups of residual blocks. The defaults are ResNet-18 for small images.

    ResNet-50 has `blocks=(3, 4, 6, 3)`, `bottleneck=True` and `stem="imagenet"`.
    """

    short_name = "resnet"
    needs_images = True

    blocks: Annotated[tuple[PositiveInt, ...], MinLen(1)] = (2, 2, 2, 2)
    """Blocks in each group."""
    width: PositiveInt = 64
    """The first group's channels. Each later group doubles them, and halves the image."""
    bottleneck: bool = False
    """A block is a 1x1, a 3x3 and a 1x1 to four times the channels, in place of two 3x3."""
    stem: Literal["small", "imagenet"] = "small"
    """A 3x3; or a 7x7 and a max-pool that quarter the image, and PyTorch's padding throughout."""
    frozen_groups: Count = 0
    """The stem and this many groups get no gradient, for speed. Decay and statistics go on."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        large = self.stem == "imagenet"
        x = _conv(layers, x, self.width, *((7, 2) if large else (3, 1)), large, "stem")
        x = layers.norm(x, relu=True, name="stem_norm")
        x = overlapping_max_pool(x) if large else x
        for group, count in enumerate(self.blocks):
            for block in range(count):
                x = _Block(
                    features=self.width * 2**group,
                    stride=2 if group > 0 and block == 0 else 1,
                    bottleneck=self.bottleneck,
                    centred=large,
                    dropout=self.dropout,
                    name=f"block_{group}_{block}",
                )(x, layers)
            if layers.train and group + 1 == min(self.frozen_groups, len(self.blocks)):
                x = jax.lax.stop_gradient(x)
        return x.mean(axis=(2, 3))


class _Block(Network):
    features: int
    stride: int
    bottleneck: bool
    centred: bool

    @nn.compact
    def __call__(self, x: Array, layers: Layers) -> Array:
        width, stride, y = self.features, self.stride, x
        plain = (width, 3, stride), (width, 3, 1)
        narrowed = (width, 1, 1), (width, 3, stride), (4 * width, 1, 1)
        *inner, last = narrowed if self.bottleneck else plain
        for n, shape in enumerate(inner):
            y = _conv(layers, y, *shape, self.centred, f"conv_{n}")
            y = layers.norm(y, relu=True, name=f"norm_{n}")
        y = _conv(layers, self.dropped(y, layers), *last, self.centred, f"conv_{len(inner)}")
        y = layers.norm(y, name=f"norm_{len(inner)}")
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = layers.conv(x, y.shape[-1], 1, stride=stride, name="shortcut")
            x = layers.norm(x, name="shortcut_norm")
        return nn.relu(x + y)


def _conv(
    layers: Layers, x: Array, features: int, size: int, stride: int, centred: bool, name: str
) -> Array:
    """Convolves. With a stride, "same" pads less before than after; `centred` pads evenly."""
    if stride == 1 or not centred:
        return layers.conv(x, features, size, stride=stride, name=name)
    margins = (size // 2, size // 2)
    padded = jnp.pad(x, ((0, 0), (0, 0), margins, margins, (0, 0)))
    return layers.conv(padded, features, size, stride=stride, padding="VALID", name=name)
