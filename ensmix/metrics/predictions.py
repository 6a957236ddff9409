"""Predictions on the host, and how to work through a large array of them without a copy."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

VIEWS = ("ensemble", "individual")
PROBABILITY_FLOOR = 1e-12
"""A floor that keeps the NLL finite: no example costs more than 27.6 nats."""
_VALUES_AT_ONCE = 2**17


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predictions:
    """Class probabilities for N inputs."""

    probs: np.ndarray
    """The ensemble's probabilities, `[N, C]`."""
    member_probs: np.ndarray
    """Each member's probabilities, `[N, members, C]`."""
    scores: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """Any other scores that the predictor gives, `[N]` each."""
    member_logits: np.ndarray | None = None
    """The model's own logits, `[N, K, outputs]`, if `evaluate.save_logits` is on."""

    @property
    def classes(self) -> np.ndarray:
        """The most probable class of each input."""
        return self.probs.argmax(axis=-1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each input's most probable class."""
        return self.probs.max(axis=-1)

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays by their names in a run's `predictions/SPLIT.npz`."""
        arrays = {"probs": self.probs, "member_probs": self.member_probs}
        arrays |= {} if self.member_logits is None else {"member_logits": self.member_logits}
        return arrays | {f"score_{name}": values for name, values in self.scores.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelledPredictions(Predictions):
    """Predictions with the right answers."""

    labels: np.ndarray
    groups: np.ndarray | None = None
    files: np.ndarray | None = None
    """The name of each image, if the images have names."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Undoes `as_arrays`."""
        scores = {k.removeprefix("score_"): a for k, a in arrays.items() if k.startswith("score_")}
        optional = {name: arrays.get(name) for name in ("member_logits", "groups", "files")}
        required = {name: arrays[name] for name in ("probs", "member_probs", "labels")}
        fields: dict[str, Any] = required | optional
        return cls(**fields, scores=scores)

    def take(self, rows: np.ndarray | slice) -> "LabelledPredictions":
        return LabelledPredictions(
            probs=self.probs[rows],
            member_probs=self.member_probs[rows],
            scores={name: values[rows] for name, values in self.scores.items()},
            member_logits=None if self.member_logits is None else self.member_logits[rows],
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            files=None if self.files is None else self.files[rows],
        )

    def as_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"labels": self.labels, "groups": self.groups, "files": self.files}
        return super().as_arrays() | {name: a for name, a in arrays.items() if a is not None}

    def views(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Returns probabilities and labels of the ensemble, and of the members as K * N rows."""
        _, members, num_classes = self.member_probs.shape
        pooled = self.member_probs.reshape(-1, num_classes), np.repeat(self.labels, members)
        return {"ensemble": (self.probs, self.labels), "individual": pooled}


def pieces(array: np.ndarray) -> Iterator[slice]:
    """Yields slices of rows that together cover the array."""
    size = max(1, _VALUES_AT_ONCE * len(array) // max(1, array.size))
    return (slice(start, start + size) for start in range(0, max(1, len(array)), size))


def by_pieces(measure: Callable[..., tuple], *arrays: np.ndarray) -> list[np.ndarray]:
    """Computes `measure(*arrays)` in pieces. Each result must have a value for every row."""
    parts = [measure(*(array[rows] for array in arrays)) for rows in pieces(arrays[0])]
    return [np.concatenate(results) for results in zip(*parts, strict=True)]
