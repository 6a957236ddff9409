"""Adversarial training (Goodfellow et al. 2015, arXiv:1412.6572; Madry et al. 2018)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ensmix.core.attack import attacked
from ensmix.core.component import Fraction, NonNegative, PositiveInt
from ensmix.core.types import Batch
from ensmix.objectives.base import Figures, Objective
from ensmix.objectives.learner import Learner


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adversarial(Objective):
    """`clean_share * loss(x) + (1 - clean_share) * loss(x attacked)`, in one pass.

    Each member is attacked on its own loss, as it would predict.
    """

    short_name = "adversarial"

    epsilon: NonNegative = 0.1
    """How far each value may move, in normalised units, as in `probe.epsilon`."""
    steps: PositiveInt = 1
    """One step is FGSM. More are PGD, from a random start."""
    clean_share: Fraction = 0.5
    """The weight of the batch that is not attacked. Madry et al. leave it out, with 0."""

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        hard = batch.replace(inputs=jax.lax.stop_gradient(self._attack(batch, model)))
        outputs = model.together(batch, hard) if self.clean_share else [model(hard)]
        clean, under_attack = (model.loss(outputs[n].logits, batch) for n in (0, -1))
        loss = self.clean_share * clean + (1 - self.clean_share) * under_attack
        return loss, {
            "adversarial_accuracy": (outputs[-1].logits.argmax(-1) == batch.labels).mean()
        }

    def _attack(self, batch: Batch, model: Learner) -> Float[Array, "B K ..."]:
        x, is_image = batch.inputs, batch.inputs.ndim == 5
        reach = self.epsilon * jnp.array(model.preprocess.std, ndmin=x.ndim)
        noise = jax.random.uniform(model.key(), x.shape, minval=-1)
        return attacked(
            lambda inputs: model.criterion(model.predict(inputs), batch).sum(),
            x,
            reach,
            self.steps,
            start=x + reach * noise if self.steps > 1 else None,
            bounds=(0, 1) if is_image else (-jnp.inf, jnp.inf),
        )
