"""Augmentations in sequence."""

import dataclasses
from collections.abc import Mapping

import jax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.base import Augmentation
from ensmix.augment.gate import Gate
from ensmix.core.types import Batch, Problem, PyTree
from ensmix.metrics import LabelledPredictions

ChainState = dict[str, PyTree]
Kinds = type | tuple[type, ...]


@dataclasses.dataclass(frozen=True)
class Chain:
    """Applies `links` in order. Each has its own random key, and its state under its name."""

    links: Mapping[str, Augmentation]

    @property
    def parts(self) -> list[Augmentation]:
        """The links, and the mixers of those that are gates."""
        links = self.links.values()
        return [*links, *(link.mixer for link in links if isinstance(link, Gate))]

    @property
    def needs_validation(self) -> bool:
        """A link that overrides `adapt` needs the validation split, even if it does not say so."""
        return any(
            link.needs_validation or type(link).adapt is not Augmentation.adapt
            for link in self.links.values()
        )

    @property
    def extra_classes(self) -> int:
        return max((part.extra_classes for part in self.parts), default=0)

    def init(self, problem: Problem) -> ChainState:
        return {name: link.init(problem) for name, link in self.links.items()}

    def apply(
        self,
        state: ChainState,
        key: PRNGKeyArray,
        batch: Batch,
        skip: Kinds = (),
        redraw: Kinds = (),
        turn: int = 0,
    ) -> Batch:
        """Leaves out the links of the classes `skip`. Those of `redraw` get the keys of `turn`."""
        for position, (name, link) in enumerate(self.links.items()):
            own = position + turn * len(self.links) * isinstance(link, redraw)
            if not isinstance(link, skip):
                with jax.named_scope(name):
                    batch = link.apply(state[name], jax.random.fold_in(key, own), batch)
        return batch

    def observe(self, state: ChainState, batch: Batch, logits: Float[Array, "B K C"]) -> ChainState:
        return {name: link.observe(state[name], batch, logits) for name, link in self.links.items()}

    def adapt(self, state: ChainState, validation: LabelledPredictions) -> ChainState:
        return {name: link.adapt(state[name], validation) for name, link in self.links.items()}

    def summary(self, state: ChainState) -> dict[str, ArrayLike]:
        return {
            f"{name}/{key}": value
            for name, link in self.links.items()
            for key, value in link.summary(state[name]).items()
        }
