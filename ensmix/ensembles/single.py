"""One plain network: an ensemble of one."""

import dataclasses

import flax.linen as nn
from jaxtyping import Array

from ensmix.ensembles.base import Ensemble
from ensmix.errors import InputError
from ensmix.fields import PositiveInt
from ensmix.layers.batch_norm import normalised
from ensmix.layers.convolution import Convolve, he_normal


class Single(Ensemble):
    short_name = "single"

    size: PositiveInt = 1

    def __post_init__(self) -> None:
        if self.size != 1:
            raise InputError(
                f"ensemble.size is {self.size}, but a single network has one member. "
                "Set it to 1, or set ensemble.name to batch_ensemble."
            )
        super().__post_init__()

    def layers(self, train: bool) -> "PlainLayers":
        return PlainLayers(train, self.convolve)


@dataclasses.dataclass(frozen=True)
class PlainLayers:
    train: bool
    convolve: Convolve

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
        return normalised(x, False, self.train, relu, name)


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
