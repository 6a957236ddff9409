"""The most accurate network for a small budget: it starts from whitened patches."""

import functools
from typing import Annotated

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from annotated_types import MinLen
from jaxtyping import Array, Float

from ensmix.core.component import Count, PositiveInt
from ensmix.core.types import Layers
from ensmix.layers.convolution import convolve
from ensmix.networks.base import Network
from ensmix.networks.pooling import max_pool

_PATCH, _STRIDE = 4, 2
_NEIGHBOUR_CORRELATION, _FALL_OFF = 0.9, 1.2
_NOISE_VARIANCE = 5e-4


class WhitenedNet(Network):
    """A fixed whitening stem, a 3x3 and a max-pool for each width, then residual 3x3s."""

    short_name = "whitened_net"
    needs_images = True

    components: PositiveInt = 24
    """How many of a patch's 48 the stem keeps. Each gives two channels, one for each sign."""
    widths: Annotated[tuple[PositiveInt, ...], MinLen(1)] = (64, 128)
    """The channels of each stage."""
    residuals: Count = 2
    """How many residual convolutions follow them."""

    @nn.compact
    def __call__(self, x: Float[Array, "B K H W C"], layers: Layers) -> Float[Array, "B K F"]:
        filters = jnp.asarray(whitening_filters(x.shape[-1], self.components))
        x = convolve(x, None, filters, _STRIDE, "SAME")
        x = nn.relu(jnp.concatenate([x, -x], axis=-1))
        for stage, width in enumerate(self.widths):
            x = max_pool(layers.conv(x, width, 3, name=f"conv_{stage}"))
            x = layers.norm(x, relu=True, name=f"norm_{stage}")
        for block in range(self.residuals):
            y = layers.conv(self.dropped(x, layers), self.widths[-1], 3, name=f"residual_{block}")
            x = x + layers.norm(y, relu=True, name=f"residual_norm_{block}")
        return x.mean(axis=(2, 3))


@functools.cache
def whitening_filters(channels: int, components: int) -> Float[np.ndarray, "4 4 channels F"]:
    """Returns the cosine waves that vary most in a photograph, each scaled to unit variance.

    Photographs are alike enough that a model of their correlations serves in place of the data's,
    and cosines are close to its eigenvectors. So the filters are the same for every run. Several
    RGB images joined along the channels each get their own.
    """
    colours = 3 if channels % 3 == 0 else channels
    pixels = np.indices((_PATCH, _PATCH)).reshape(2, -1).T
    distance = np.linalg.norm(pixels[:, None] - pixels, axis=-1) ** _FALL_OFF
    colour_distance = np.abs(np.arange(colours)[:, None] - np.arange(colours))
    covariance = np.kron(_NEIGHBOUR_CORRELATION**distance, _NEIGHBOUR_CORRELATION**colour_distance)

    waves = np.kron(np.kron(_cosines(_PATCH), _cosines(_PATCH)), _cosines(colours))
    variances = np.einsum("if,ij,jf->f", waves, covariance, waves)
    # Rounded, so that equal variances are ranked alike on every machine.
    kept = np.argsort(-variances.round(9), kind="stable")[:components]
    filters = (waves / np.sqrt(variances + _NOISE_VARIANCE))[:, kept]
    one_image = filters.reshape(_PATCH, _PATCH, colours, -1)
    return np.kron(np.eye(channels // colours), one_image).astype(np.float32)


def _cosines(size: int) -> np.ndarray:
    """Returns the orthonormal DCT-II basis, a wave in each column."""
    waves = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(size)))
    return waves / np.linalg.norm(waves, axis=0)
