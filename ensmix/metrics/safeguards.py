"""The thresholds that are fitted on held-out examples so that a prediction can be acted on."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ensmix.metrics import class_mix, conformal, drift, protection, referral
from ensmix.metrics.predictions import LabelledPredictions
from ensmix.metrics.promises import Promises
from ensmix.metrics.referral import Answers

_USUAL_LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Safeguards:
    counts: np.ndarray
    """The number of held-out examples of each class."""
    by_unit: bool
    """Whether only one example of each unit, or of the copies of a picture, was counted."""
    temperature: float
    coverage: float
    per_class: bool
    least_probabilities: np.ndarray
    """The least probability at which each class is in a prediction set."""
    max_error: float
    least_confidence: float
    """The confidence below which any prediction is referred to a person. It may be infinite."""
    per_class_error: bool
    """Whether `max_error` holds for each predicted class, by `class_confidences`."""
    class_probabilities: np.ndarray
    """The values that `least_probabilities` has, or would have, with `per_class`."""
    class_confidences: np.ndarray
    """The confidence below which each class is, or would be, referred with `per_class_error`."""
    class_shares: np.ndarray
    """The share of each class that is expected in use, if any were given."""
    out_of_fold: bool
    """Whether the examples were predicted by the models of the folds, and not by this one."""
    false_alarms: float
    """The share of ordinary examples that may be called unfamiliar."""
    most_distance: float
    """The distance above which an example is unfamiliar."""
    distances: np.ndarray
    """The percentiles of the examples' distances, if the predictor gives any."""
    confidences: np.ndarray
    """The percentiles of the examples' confidences."""
    limits: np.ndarray
    """Some usual values of `max_error`, and the chosen one."""
    least_confidences: np.ndarray
    """The confidence thresholds for each of `limits`, shared or by class: `[limits, 1 or C]`."""
    lowest_limit: float
    """The strictest `max_error` at which anything is accepted."""
    examples_needed: float
    """Roughly how many held-out examples `max_error` would need, if it cannot be promised."""
    catch: np.ndarray
    """The share of each class that is promised to be answered as it or referred, or 0."""
    is_rare: np.ndarray
    """Whether each class is to be protected because it is rare."""
    class_units: np.ndarray
    """The number of independent held-out examples on which each class's protection rests."""
    least_suspicions: np.ndarray
    """The probability of each class from which any other answer is referred. It may be infinite."""
    expected_misses: np.ndarray
    """The most of each class that is expected to be answered alone as another, or 1 if unknown."""

    @classmethod
    def fit(
        cls,
        held_out: LabelledPredictions,
        promises: Promises,
        units: np.ndarray | None = None,
        *,
        temperature: float = 1.0,
        out_of_fold: bool = False,
        rare: Sequence[int] = (),
    ) -> Self:
        """Fits the thresholds to predictions that already have the `temperature` applied.

        A guarantee needs independent examples, so it is fitted on one of each unit. Large units may
        be the harder ones, so it must hold over all the examples too. The classes in `rare` are
        known to be so, however common they are here.
        """
        units = np.arange(len(held_out.labels)) if units is None else units
        # As coarse as the predictions that they will be compared with, so that ties stay ties.
        every = dataclasses.replace(held_out, probs=held_out.probs.astype(np.float32))
        mixed = class_mix.rows_in_mix(every.labels, promises.class_shares)
        held_out, rows = every.take(mixed), _one_of_each(units[mixed])
        independent, is_independent = held_out.take(rows), np.isin(np.arange(len(mixed)), rows)

        distances, most = independent.scores.get("distance", np.zeros(0)), math.inf
        if len(distances):
            most = conformal.upper_bound(distances, 1 - promises.false_alarms)
        protected = _fit_protection(every, units, promises, most, rare)

        def least_probabilities(*, per_class: bool) -> np.ndarray:
            each = (
                conformal.least_probabilities(
                    s.probs, s.labels, promises.coverage, per_class=per_class
                )
                for s in (independent, held_out)
            )
            return np.min([*each], axis=0)

        is_free = ~_suspected(held_out.probs, protected["least_suspicions"]).any(axis=1)
        is_free &= held_out.scores.get("distance", 0) <= most
        return cls(
            counts=np.bincount(independent.labels, minlength=every.probs.shape[1]),
            by_unit=len(rows) < len(mixed),
            temperature=temperature,
            coverage=promises.coverage,
            per_class=promises.per_class,
            least_probabilities=least_probabilities(per_class=promises.per_class),
            class_probabilities=least_probabilities(per_class=True),
            class_shares=np.array(promises.class_shares, float),
            out_of_fold=out_of_fold,
            false_alarms=promises.false_alarms,
            most_distance=most,
            distances=drift.percentiles(distances),
            confidences=drift.percentiles(independent.confidence),
            **protected,
            **_fit_referral(held_out.take(is_free), is_independent[is_free], promises, len(rows)),
        )

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self | None:
        """Returns the safeguards in a predictor's state, if it has any."""
        if "safeguards" not in state:
            return None
        arrays = state["safeguards"].items()
        values: dict[str, Any] = {key: a if a.ndim else a.item() for key, a in arrays}
        return cls(**values)

    @classmethod
    def from_results(cls, results: Mapping[str, Any]) -> Self | None:
        """Undoes `as_json`. Returns None for the results of a model without safeguards."""
        if "safeguards" not in results:
            return None
        arrays = {key: np.array(x) for key, x in results["safeguards"].items() if key != "test"}
        for key in (key for key, array in arrays.items() if array.dtype == object):
            arrays[key] = np.nan_to_num(arrays[key].astype(float), nan=math.inf)
        return cls.from_state({"safeguards": arrays})

    def as_state(self) -> dict[str, Any]:
        return {"safeguards": {key: np.asarray(value) for key, value in vars(self).items()}}

    def as_json(self) -> dict[str, Any]:
        return {key: as_json(value) for key, value in vars(self).items()}

    def as_results(self, test: LabelledPredictions) -> dict[str, Any]:
        """Returns the safeguards' section of `results.json`, with their figures on `test`."""
        return self.as_json() | {"test": self.measured(test)}

    def decisions(self, probs: Any, scores: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the booleans `prediction_set`, `refer` and `unfamiliar`, in NumPy or JAX."""
        distance = scores.get("distance", 0 * probs[:, 0])
        least = self.class_confidences if self.per_class_error else [self.least_confidence]
        # No comparison holds for a NaN, so it is referred. A runtime's maximum may pass over one.
        is_sure = _is_sure(probs, least) & (probs.sum(axis=1) > 0)
        sets = conformal.prediction_sets(probs, self.least_probabilities)
        return {
            "prediction_set": sets | _suspected(probs, self.least_suspicions),
            "refer": ~(is_sure & ~self.suspects(probs) & (distance <= self.most_distance)),
            "unfamiliar": distance > self.most_distance,
        }

    def suspects(self, probs: Any) -> Any:
        """Returns whether each input may be of a protected class that is not its prediction."""
        return _any(_suspected(probs, self.least_suspicions))

    def differences(self, traits: Mapping[str, np.ndarray]) -> list[str]:
        """Describes how these confidences and distances clearly differ from the held-out ones."""
        usual = {"distance": self.distances, "confidence": self.confidences}
        return drift.differences(usual, traits, int(self.counts.sum()))

    def measured(self, test: LabelledPredictions) -> dict[str, Any]:
        """Measures the safeguards on other examples. A figure with nothing to measure is None."""
        sets, referred, unfamiliar = self.decisions(test.probs, test.scores).values()

        def if_referring_below(least: np.ndarray) -> dict[str, Any]:
            is_free = ~(unfamiliar | self.suspects(test.probs))
            return _referral_figures(test, _is_sure(test.probs, least) & is_free)

        choices = zip(self.limits.tolist(), self.least_confidences, strict=True)
        found = _set_figures(test, sets) | _referral_figures(test, ~referred)
        found["unfamiliar"] = _mean(unfamiliar)
        missed = test.labels[~referred & (test.classes != test.labels)]
        found["class_misses"] = np.bincount(missed, minlength=sets.shape[1]).tolist()
        found["choices"] = [{"max_error": n} | if_referring_below(least) for n, least in choices]
        found["differences"] = self.differences(test.scores | {"confidence": test.confidence})
        if len(self.class_confidences):
            for_each = conformal.prediction_sets(test.probs, self.class_probabilities)
            for_each |= _suspected(test.probs, self.least_suspicions)
            found["per_class"] = _set_figures(test, for_each)
            found["per_class_error"] = if_referring_below(self.class_confidences)
        return found


def as_json(value: Any) -> Any:
    """Returns a number or an array with None in place of infinity, which JSON lacks."""
    return np.where(np.isinf(value), np.array(None), value).tolist()


def _one_of_each(units: np.ndarray) -> np.ndarray:
    """Returns one random row of each unit."""
    order = np.random.RandomState(0).permutation(len(units))
    return order[np.unique(units[order], return_index=True)[1]]


def _fit_referral(
    free: LabelledPredictions, is_independent: np.ndarray, promises: Promises, count: int
) -> dict[str, Any]:
    """Returns the fields that limit errors among the answers that nothing else refers.

    There were `count` independent examples before any was referred.
    """
    said, max_error = free.classes, promises.max_error
    columns = free.confidence, said != free.labels, is_independent
    by_class = [Answers(*(a[said == c] for a in columns)) for c in range(free.probs.shape[1])]
    promised = by_class if promises.per_class_error else [Answers(*columns)]

    def thresholds(parts: list[Answers], limit: float) -> list[float]:
        return [referral.least_confidence(answers, limit) for answers in parts]

    limits = np.unique([*_USUAL_LIMITS, max_error])
    least, needed = {limit: thresholds(promised, limit) for limit in limits.tolist()}, 0.0
    if min(least[max_error]) == math.inf:
        largest = max(promised, key=lambda answers: len(answers.wrong))
        needed = referral.examples_needed(largest, max_error)
        needed *= count / max(1, len(largest.independent[0]))
    return {
        "max_error": max_error,
        "per_class_error": promises.per_class_error,
        "least_confidence": min(least[max_error]),
        "class_confidences": np.array(thresholds(by_class, max_error)),
        "limits": limits,
        "least_confidences": np.array([*least.values()]),
        "lowest_limit": min(map(referral.lowest_limit, promised)),
        "examples_needed": needed,
    }


def _fit_protection(
    held_out: LabelledPredictions,
    units: np.ndarray,
    promises: Promises,
    most_distance: float,
    rare: Sequence[int],
) -> dict[str, Any]:
    """Returns the fields that protect classes. A unit counts once for each class that it shows."""
    probs, labels, classes = held_out.probs, held_out.labels, np.arange(held_out.probs.shape[1])
    is_rare = protection.rare_classes(probs, labels, np.bincount(labels, minlength=len(classes)))
    is_rare = (is_rare | np.isin(classes, rare)) & promises.protect_rare
    is_caught = (held_out.classes == labels) | (held_out.scores.get("distance", 0) > most_distance)
    own = np.where(is_caught, np.inf, probs[np.arange(len(labels)), labels])
    scores = [own[labels == c][_one_of_each(units[labels == c])] for c in classes]
    catch = np.array(promises.catch or [0] * len(classes), float)
    found = [
        protection.threshold(scores[c], probs[labels != c, c], catch[c], is_rare=is_rare[c])
        for c in classes
    ]
    least, misses = np.array(found, float).T.copy()
    return {
        "catch": catch,
        "is_rare": is_rare,
        "class_units": np.array([*map(len, scores)]),
        "least_suspicions": least,
        "expected_misses": misses,
    }


def _is_prediction(probs: Any) -> Any:
    return probs.argmax(axis=1)[:, None] == np.arange(probs.shape[1])[None]


def _suspected(probs: Any, least: np.ndarray) -> Any:
    return (probs >= least.astype(np.float32)[None]) & ~_is_prediction(probs)


def _is_sure(probs: Any, least: Sequence[float] | np.ndarray) -> Any:
    """Returns whether each top probability reaches `least`: one threshold, or one per class."""
    return _any(_is_prediction(probs) & (probs >= np.array(least, np.float32)[None]))


def _any(flags: Any) -> Any:
    return flags.astype(np.float32).max(axis=1) > 0  # ONNX cannot reduce booleans.


def _set_figures(test: LabelledPredictions, sets: np.ndarray) -> dict[str, Any]:
    covered = sets[np.arange(len(sets)), test.labels]
    return {
        "coverage": _mean(covered),
        "class_coverage": [_mean(covered[test.labels == c]) for c in range(sets.shape[1])],
        "set_size": _mean(sets.sum(axis=1)),
    }


def _referral_figures(test: LabelledPredictions, accepted: np.ndarray) -> dict[str, Any]:
    said, size = test.classes[accepted], test.probs.shape[1]
    wrong = said != test.labels[accepted]
    return {
        "referred": _mean(~accepted),
        "accepted_error": _mean(wrong),
        "class_answers": np.bincount(said, minlength=size).tolist(),
        "class_errors": np.bincount(said[wrong], minlength=size).tolist(),
    }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
