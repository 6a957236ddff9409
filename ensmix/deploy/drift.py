"""Watches a model's unlabelled inputs, for signs that its promises no longer cover them."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensmix.core.errors import InputError
from ensmix.deploy.backend import Backend
from ensmix.metrics import Predictions, drift

_STRANGEST = 12
_FEWEST_TO_TELL = 50
_MOST_UNREADABLE = 0.05


@dataclasses.dataclass(frozen=True, kw_only=True)
class Drift:
    drifted: bool
    count: int
    """The number of images that could be read."""
    unreadable: int
    """The number of files that could not. Many of them count as drift."""
    unfamiliar: float
    """The share of the images that are each unlike the training images."""
    referred: float
    differences: tuple[str, ...]
    """How the images differ as a whole, in words such as "darker"."""
    strangest: tuple[Path | int, ...]
    """The strangest images, strangest first, as files or as positions among images in memory."""

    @property
    def verdict(self) -> str:
        total = self.count + self.unreadable
        lost = f"{self.unreadable:,} of these {total:,} files cannot be read. " * bool(
            self.unreadable
        )
        these = f"{lost}{'The other' if lost else 'These'} {self.count:,} images"
        if self.differences:
            return (
                f"{these} are not like those that the promises were fitted on: they are "
                f"{', and '.join(self.differences)}. The promises may not hold for them."
            )
        if self.drifted:
            return f"{lost}That is too many to call this batch normal."
        few = " So few would show only a large change, so try again with 100."
        said = f"{these} look like those that the promises were fitted on."
        return said + few * (self.count < _FEWEST_TO_TELL)

    @property
    def advice(self) -> str:
        if not self.drifted:
            return "Images cannot show a change in the right answers, so check a few now and then."
        if not self.differences:
            return "Check how the files are saved and copied. `ensmix predict` says why each fails."
        return (
            "Look at the strangest. If a camera or the light is at fault, mend that. If the change "
            "will last, label 200 of these images, chosen at random, and give them to `ensmix "
            "evaluate MODEL --data LABELLED --recalibrate NEW_MODEL`. To win accuracy back too, "
            "add labelled ones to your data and run `ensmix fit DATA --update RUN`."
        )


class DriftMonitor:
    """Keeps a few numbers of each image that a model is given."""

    def __init__(self, model: Backend) -> None:
        self._model, self._safeguards = model, model.safeguards
        self._names: list[Path | int] = []
        self._traits = collections.defaultdict[str, list[np.ndarray]](list)

    @property
    def count(self) -> int:
        return len(self._names)

    @property
    def can_tell(self) -> bool:
        return self._safeguards is not None and "usual_pixels" in self._model.results

    def check(self) -> None:
        if not self.can_tell:
            raise InputError(
                f"{self._model.workdir} has no record of the images that any promises were fitted "
                "on. Recalibrate it on labelled images to give it one."
            )

    def add(self, names: Sequence[Path | int], images: np.ndarray, answers: Predictions) -> None:
        if self._safeguards is None:
            return
        self._names += names
        decided = self._safeguards.decisions(answers.probs, answers.scores)
        traits = {"confidence": answers.confidence, **answers.scores, **drift.pixel_traits(images)}
        for name, values in (
            traits | {key: decided[key] for key in ("refer", "unfamiliar")}
        ).items():
            self._traits[name].append(values)

    def drift(self, given: int) -> Drift:
        """`given` counts the images that could not be read too."""
        if not self.count:
            raise InputError("None of those images can be read. `predict` says why.")
        safeguards, traits = (
            self._safeguards,
            {k: np.concatenate(v) for k, v in self._traits.items()},
        )
        assert safeguards is not None
        held_out, unfamiliar = int(safeguards.counts.sum()), float(traits["unfamiliar"].mean())
        found = safeguards.differences(traits)
        found += drift.differences(self._model.results["usual_pixels"], traits, held_out)
        if drift.has_many_unfamiliar(unfamiliar, safeguards.false_alarms, self.count, held_out):
            found.append("more often unfamiliar")
        order = np.argsort(-traits.get("distance", -traits["confidence"]), kind="stable")
        return Drift(
            drifted=bool(found) or given - self.count > _MOST_UNREADABLE * given,
            unreadable=given - self.count,
            count=self.count,
            unfamiliar=unfamiliar,
            referred=float(traits["refer"].mean()),
            differences=tuple(found),
            strangest=tuple(self._names[row] for row in order[:_STRANGEST]),
        )
