"""Distillation (Hinton et al. 2015, arXiv:1503.02531)."""

import dataclasses
from typing import Any, Self

import flax.linen as nn
import jax
import optax
from jaxtyping import Array, Float

from ensmix.core.component import Derived, Fraction, Positive
from ensmix.core.context import Context
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, PyTree
from ensmix.io.console import logger
from ensmix.layers.convolution import convolve
from ensmix.objectives.base import Figures, Objective
from ensmix.objectives.learner import Learner


@dataclasses.dataclass(frozen=True, kw_only=True)
class Distil(Objective):
    """`label_share * loss + (1 - label_share) * T^2 KL(teacher || member)`, at the temperature T.

    The teacher answers for the augmented inputs, with its own predictor.
    """

    short_name = "distil"

    teacher: str
    """The folder of a finished run, or of an export."""
    temperature: Positive = 1.0
    """T, which softens both predictions."""
    label_share: Fraction = 0.0
    """The weight of the loss on the labels."""
    predictor: Derived[Any] = None
    its_data: Derived[Any] = None

    @classmethod
    def in_context(cls, context: Context, **keys: Any) -> Self:
        if context.folds:
            raise InputError(
                "The teacher has seen every fold, so none would be held out from its student. Set "
                "train.folds to 0."
            )
        assert context.open_run is not None
        run = context.open_run(keys["teacher"])
        for_these_devices = run.model.ensemble.clone(convolve=context.convolve or convolve)
        predictor = run.predictor.replace(model=run.model.replace(ensemble=for_these_devices))
        return cls(predictor=jax.device_get(predictor), its_data=run.data, **keys)

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        theirs = self.its_data
        if (theirs.class_names, theirs.input_shape) != (data.class_names, data.input_shape):
            raise InputError(
                f"The teacher {self.teacher} has other classes than this run, or other inputs: "
                f"{theirs.input_shape} against {data.input_shape}. Give both the same data keys, "
                "and give this run no encoder."
            )
        if theirs.checksum != data.checksum:
            logger.warning(
                f"The teacher {self.teacher} learned from other examples than this run. If any of "
                "those are held out here, the figures will be flattered."
            )

    def load(self) -> PyTree:
        return jax.tree.leaves(self.predictor)

    def __call__(self, batch: Batch, model: Learner) -> tuple[Float[Array, ""], Figures]:
        teacher = jax.tree.unflatten(jax.tree.structure(self.predictor), model.loaded)
        taught = teacher(model.key(), jax.lax.collapse(batch.inputs, 0, 2)).log_probs
        taught, logits = taught.reshape(*batch.mask.shape, -1), model(batch).logits
        divergence = optax.losses.kl_divergence(
            jax.nn.log_softmax(logits[..., : taught.shape[-1]] / self.temperature),
            jax.nn.softmax(taught / self.temperature),
        )
        soft = self.temperature**2 * model.average(divergence, batch)
        loss = self.label_share * model.loss(logits, batch) + (1 - self.label_share) * soft
        return loss, {"kl": divergence.mean()}
