"""BatchEnsemble with the diversity regulariser that the calibration paper mentions."""

import flax.linen as nn
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Float

from ensmix.core.component import NonNegative
from ensmix.core.types import PyTree
from ensmix.ensembles.batch_ensemble import BatchEnsemble


class Repelling(BatchEnsemble):
    """The loss also grows with how alike the members' factors are."""

    short_name = "repelling"

    repulsion: NonNegative = 1.0
    """Weighs the squared cosine between two members' r or s, averaged over pairs and factors."""

    @nn.nowrap
    def parameter_loss(self, params: PyTree) -> Float[Array, ""]:
        factors = [v for path, v in flatten_dict(params).items() if self.role(path) == "factor"]
        similarity = jnp.mean(jnp.stack([_similarity(factor) for factor in factors]))
        return self.repulsion * similarity


def _similarity(factor: Float[Array, "*rank K C"]) -> Float[Array, ""]:
    """Returns the mean squared cosine, since a factor and its negative give the same member."""
    members = factor.shape[-2]
    cosines = optax.cosine_similarity(factor[..., None, :], factor[..., None, :, :], epsilon=1e-6)
    others = jnp.where(jnp.broadcast_to(jnp.eye(members, dtype=bool), cosines.shape), 0, cosines**2)
    return others.mean() * members / max(1, members - 1)
