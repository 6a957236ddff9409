"""The contract of a network."""

from typing import ClassVar

import flax.linen as nn
from jaxtyping import Array, Float

from ensmix.types import Layers


class Network(nn.Module):
    """A Flax module from inputs to features. The ensemble adds the head."""

    needs_images: ClassVar[bool] = False

    def __call__(self, x: Float[Array, "B K ..."], layers: Layers) -> Float[Array, "B K F"]:
        raise NotImplementedError
