"""AugMix's consistency, taken across an ensemble's members. It is this project's own method."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.component import NonNegative
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.types import Batch
from ensmix.objectives.base import Figures, Objective
from ensmix.objectives.jsd import jensen_shannon
from ensmix.objectives.learner import Learner


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemberJSD(Objective):
    """`loss + weight * JS(members)`, at no extra pass: each member has its own view already."""

    short_name = "member_jsd"

    weight: NonNegative = 1.0
    """What the divergence is multiplied by."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        if ensemble.size < 2 or ensemble.sampler != "tiled":
            raise InputError(
                "member_jsd compares the members' predictions for one image. Set ensemble.sampler "
                "to tiled, and ensemble.size to 2 or more."
            )

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        logits = model(batch).logits
        divergence = jnp.broadcast_to(jensen_shannon(logits)[:, None], batch.mask.shape)
        loss = model.loss(logits, batch) + self.weight * model.average(divergence, batch)
        return loss, {"jsd": divergence.mean()}
