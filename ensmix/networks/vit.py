"""A Vision Transformer to fine-tune. `train.start_from` gives it DINOv2's weights."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import Count, PositiveInt
from ensmix.core.types import Layers
from ensmix.layers.transformer import Transformer
from ensmix.networks.base import Network


class ViT(Network):
    """Its features are the class token and the patches' mean. The defaults are DINOv2-S's sizes."""

    short_name = "vit"
    needs_images = True
    shares_flax_layers = True

    width: PositiveInt = 384
    """Each token's width."""
    depth: PositiveInt = 12
    """The number of blocks."""
    heads: PositiveInt = 6
    """Attention heads, dividing the width."""
    hidden: PositiveInt = 1536
    """The width inside each block's perceptron."""
    patch: PositiveInt = 14
    """The side of a patch, in pixels."""
    grid: PositiveInt = 37
    """The side of the grid of position embeddings, which is resampled to fit the image."""
    frozen_blocks: Count = 0
    """This many blocks, the first, are the same for all members and get no gradient."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        (tokens,) = Transformer(
            width=self.width,
            depth=self.depth,
            heads=self.heads,
            hidden=self.hidden,
            patch=self.patch,
            grid=self.grid,
            frozen_blocks=self.frozen_blocks,
            name="transformer",
        )(x, (self.depth,), layers.dense)
        pooled = jnp.concatenate([tokens[:, :, 0], tokens[:, :, 1:].mean(axis=2)], axis=-1)
        return self.dropped(pooled, layers)
