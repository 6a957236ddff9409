"""RegMixup (Pinto et al. 2022, arXiv:2206.14502)."""

import dataclasses

from jaxtyping import Array, Float

from ensmix.augment import Gate, Mixer, Mixup
from ensmix.core.component import NonNegative
from ensmix.core.context import Context
from ensmix.core.types import Batch
from ensmix.objectives.base import Figures, Links, Objective
from ensmix.objectives.learner import Learner

_MIXING = Mixer, Gate


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegMixup(Objective):
    """`loss(unmixed) + weight * loss(mixed)`. Both go through the model in one pass."""

    short_name = "regmixup"

    weight: NonNegative = 1.0
    """The paper's eta."""
    alpha: NonNegative = 20.0
    """That of the Mixup which it adds, if `augment.chain` has no mixer or gate of its own."""

    def completed(self, links: Links, context: Context) -> Links:
        has_one = any(isinstance(link, _MIXING) for link in links.values())
        return links if has_one else {**links, "mixup": Mixup(alpha=self.alpha)}

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        unmixed = model.view(skip=_MIXING)
        of_unmixed, of_mixed = model.together(unmixed, batch)
        mixed = model.criterion(of_mixed.logits, batch)
        loss = model.loss(of_unmixed.logits, unmixed) + self.weight * model.average(mixed, batch)
        return loss, {"mixed_loss": mixed.mean()}
