"""Deep ensembles (Lakshminarayanan, Pritzel and Blundell 2017, arXiv:1612.01474)."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ensmix.ensembles.base import Ensemble
from ensmix.ensembles.single import Single


class Deep(Ensemble):
    """K plain networks side by side. Their losses are summed, so each trains as if alone."""

    short_name = "deep"
    member_losses = "sum"

    sampler: str = "independent"
    average_losses: bool = False
    """Divide the sum by K. With SGD, that lowers the rate but not the weight decay."""

    @nn.nowrap
    def one_member(self, **fields: Any) -> Single:
        return Single(self.network.clone(), self.num_outputs, self.dtype, self.convolve, **fields)

    @nn.nowrap
    def reduce(self, values: Float[Array, "B K"], mask: Bool[Array, "B K"]) -> Float[Array, ""]:
        summed = super().reduce(values, mask)
        return summed / self.size if self.average_losses else summed

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        # A Python loop: on a CPU, `vmap` over kernels is three times slower.
        members = [
            self.one_member(name=f"member_{k}", norm_groups=self.norm_groups)
            for k in range(self.size)
        ]
        logits = [member(inputs[:, k : k + 1], train=train) for k, member in enumerate(members)]
        if self.is_mutable_collection("intermediates"):
            sown = [member.variables["intermediates"]["features"][0] for member in members]
            self.sow("intermediates", "features", jnp.concatenate(sown, axis=1))
        return jnp.concatenate(logits, axis=1)
