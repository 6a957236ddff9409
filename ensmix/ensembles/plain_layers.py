"""The layers of an ordinary network, which all members share whole."""

import dataclasses

import flax.linen as nn
from jaxtyping import Array

from ensmix.core.types import Convolve
from ensmix.layers.batch_norm import normalised
from ensmix.layers.convolution import he_normal


@dataclasses.dataclass(frozen=True)
class PlainLayers:
    train: bool
    convolve: Convolve
    norm_groups: int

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
        return _Conv(features, size, stride, padding, self.convolve, name=name)(x)

    def dense(self, x: Array, features: int, *, name: str) -> Array:
        return nn.Dense(features, dtype=x.dtype, kernel_init=he_normal, name=name)(x)

    def norm(self, x: Array, *, relu: bool = False, name: str) -> Array:
        return normalised(x, False, self.train, relu, name, self.norm_groups)


class _Conv(nn.Module):
    features: int
    size: int
    stride: int
    padding: str
    convolve: Convolve

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", he_normal, shape)
        return self.convolve(x, None, kernel, self.stride, self.padding)
