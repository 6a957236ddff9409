"""Members that differ in what they read of an encoder's vector."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.errors import InputError
from ensmix.ensembles.base import Ensemble
from ensmix.ensembles.plain_layers import PlainLayers


class ByPart(Ensemble):
    """Each member is a separate network on its own slice of the inputs' last axis.

    On `dinov2`, with twice as many members as depths, each reads one token at one depth.
    """

    short_name = "by_part"
    member_losses = "sum"

    @nn.compact
    def __call__(self, inputs: Float[Array, "B K ... F"], *, train: bool) -> Float[Array, "B K C"]:
        if self.size > (length := inputs.shape[-1]):
            raise InputError(
                f"ensemble.size is {self.size}, but the members have only {length} values to share "
                "out. Choose fewer members."
            )
        ends = [k * length // self.size for k in range(self.size + 1)]
        answers = [
            _Member(self.network.clone(), self.num_outputs, name=f"member_{k}")(
                inputs[:, k : k + 1, ..., ends[k] : ends[k + 1]].astype(self.dtype),
                PlainLayers(train, self.convolve, self.norm_groups),
            )
            for k in range(self.size)
        ]
        narrowest = min(features.shape[-1] for features, _ in answers)  # Slices may differ by one.
        features = jnp.concatenate([features[..., :narrowest] for features, _ in answers], axis=1)
        logits = jnp.concatenate([logits for _, logits in answers], axis=1)
        self.sow("intermediates", "features", features)
        return logits


class _Member(nn.Module):
    network: nn.Module
    num_outputs: int

    @nn.compact
    def __call__(self, x: Array, layers: PlainLayers) -> tuple[Array, Array]:
        # With fewer examples than features, training would never undo a random start.
        head = nn.Dense(self.num_outputs, kernel_init=nn.initializers.zeros, name="head")
        with jax.default_matmul_precision("highest"):  # On an encoder, all of it is the head.
            features = self.network(x, layers).astype(jnp.float32)
            return features, head(features)
