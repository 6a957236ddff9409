"""Confidence-adjusted mixup (Wen et al. 2020, "Improving Calibration of BatchEnsemble...")."""

import dataclasses
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from ensmix.augment.gate import Gate
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, Problem
from ensmix.metrics import LabelledPredictions, calibration

Alphas = Float[Array, "K C"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class CAMixup(Gate):
    """Mixup for only those classes on which a member is overconfident.

    The state is the gate: for member k and class c, `alpha` if the member's validation accuracy
    on c is at most its mean confidence, and otherwise 0. It starts at 0.
    """

    short_name = "camixup"

    by: Literal["class", "group"] = "class"
    """With "group", the examples' groups take the place of their classes."""

    def init(self, problem: Problem) -> Alphas:
        columns = problem.num_classes if self.by == "class" else problem.num_groups
        if not columns:
            raise InputError(
                f"augment.{self.short_name}.by is group, but the data has no groups. "
                "Set it to class, or give each Split of the data source its groups."
            )
        return jnp.zeros((problem.members, columns))

    def alphas(self, state: Alphas, batch: Batch) -> Float[Array, "B K"]:
        member = jnp.arange(len(state))[None, :]
        return state[member, batch.labels if self.by == "class" else batch.group]

    def adapt(self, state: Alphas, validation: LabelledPredictions) -> np.ndarray:
        labels, rows = validation.labels, []
        columns = np.asarray(labels if self.by == "class" else validation.groups)
        for member, row in enumerate(np.asarray(state)):
            probs = self.judged(validation, member)
            rows.append(self.adjusted(row, calibration.by_group(probs, labels, columns, len(row))))
        return np.stack(rows)

    def judged(self, validation: LabelledPredictions, member: int) -> np.ndarray:
        """Returns the probabilities whose gaps set this member's gate."""
        return validation.member_probs[:, member]

    def adjusted(self, row: np.ndarray, classes: calibration.Calibration) -> np.ndarray:
        """Returns one member's next gate. A class with no validation example keeps its value."""
        return np.where(classes.count > 0, np.where(classes.gap <= 0, self.alpha, 0), row)

    def summary(self, state: Alphas) -> dict[str, ArrayLike]:
        name = "gate" if self.by == "class" else "group_gate"
        return {name: state, "share_mixed": np.mean(np.asarray(state) > 0)}
