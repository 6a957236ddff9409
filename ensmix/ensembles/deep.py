"""Deep ensembles (Lakshminarayanan, Pritzel and Blundell 2017, arXiv:1612.01474)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.ensembles.base import Ensemble
from ensmix.ensembles.single import Single


class Deep(Ensemble):
    """K plain networks side by side. Their losses are summed, so each trains as if alone."""

    short_name = "deep"
    member_losses = "sum"

    sampler: str = "independent"

    @nn.nowrap
    def one_member(self, name: str | None = None) -> Single:
        return Single(self.network.clone(), self.num_outputs, self.dtype, self.convolve, name=name)

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        # A Python loop: on a CPU, `vmap` over kernels is three times slower.
        members = [self.one_member(f"member_{k}") for k in range(self.size)]
        logits = [member(inputs[:, k : k + 1], train=train) for k, member in enumerate(members)]
        if self.is_mutable_collection("intermediates"):
            sown = [member.variables["intermediates"]["features"][0] for member in members]
            self.sow("intermediates", "features", jnp.concatenate(sown, axis=1))
        return jnp.concatenate(logits, axis=1)
