"""AugMix's Jensen-Shannon consistency (Hendrycks et al. 2020, arXiv:1912.02781)."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.augment import AugMix, Gate, Mixer
from ensmix.core.component import NonNegative
from ensmix.core.context import Context
from ensmix.core.types import Batch
from ensmix.objectives.base import Figures, Links, Objective
from ensmix.objectives.learner import Learner


@dataclasses.dataclass(frozen=True, kw_only=True)
class JSD(Objective):
    """`loss(clean) + weight * JS(clean, first, second)`, where the last two have AugMix.

    The three views share all their other augmentations, and go through the model in one pass.
    """

    short_name = "jsd"

    weight: NonNegative = 12.0
    """The paper's lambda."""

    def completed(self, links: Links, context: Context) -> Links:
        if any(isinstance(link, AugMix) for link in links.values()):
            return links
        mixing = {name: link for name, link in links.items() if isinstance(link, Mixer | Gate)}
        others = {name: link for name, link in links.items() if name not in mixing}
        return others | {"augmix": AugMix.in_context(context)} | mixing

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        clean = model.view(skip=AugMix)
        logits = [one.logits for one in model.together(clean, batch, model.view(redraw=AugMix))]
        divergence = jensen_shannon(jnp.stack(logits, axis=-2))
        loss = model.loss(logits[0], clean) + self.weight * model.average(divergence, clean)
        return loss, {"jsd": divergence.mean()}


def jensen_shannon(logits: Float[Array, "*rows views C"]) -> Float[Array, "*rows"]:
    """Returns the mean KL divergence of the views' predictions from their mixture."""
    own = jax.nn.log_softmax(logits)
    mixture = jax.nn.logsumexp(own, axis=-2, keepdims=True) - math.log(logits.shape[-2])
    return (jnp.exp(own) * (own - mixture)).sum(axis=-1).mean(axis=-1)
