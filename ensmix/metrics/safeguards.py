"""The thresholds that are fitted on held-out examples so that a prediction can be acted on."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ensmix.metrics import class_mix, conformal, drift, referral
from ensmix.metrics.predictions import LabelledPredictions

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

    @classmethod
    def fit(
        cls,
        held_out: LabelledPredictions,
        units: np.ndarray | None = None,
        *,
        coverage: float,
        per_class: bool,
        max_error: float,
        per_class_error: bool = False,
        class_shares: Sequence[float] = (),
        false_alarms: float = 0.01,
        temperature: float = 1.0,
        out_of_fold: bool = False,
    ) -> Self:
        """Fits the thresholds to predictions that already have the `temperature` applied.

        The thresholds need independent examples, so they take one of each unit.
        """
        if by_unit := units is not None and len(np.unique(units)) < len(units):
            order = np.random.RandomState(0).permutation(len(held_out.labels))
            held_out = held_out.take(order[np.unique(np.take(units, order), return_index=True)[1]])
        held_out = held_out.take(class_mix.rows_in_mix(held_out.labels, class_shares))
        # As coarse as the predictions that they will be compared with, so that ties stay ties.
        probs, labels = held_out.probs.astype(np.float32), held_out.labels
        distances = held_out.scores.get("distance", np.zeros(0))
        most = conformal.upper_bound(distances, 1 - false_alarms) if len(distances) else math.inf
        familiar = distances <= most if len(distances) else slice(None)
        confidence, said = probs.max(axis=1)[familiar], probs.argmax(axis=1)[familiar]
        wrong = said != labels[familiar]
        by_class = [(confidence[said == c], wrong[said == c]) for c in range(probs.shape[1])]
        promised = by_class if per_class_error else [(confidence, wrong)]
        limits = np.unique([*_USUAL_LIMITS, max_error])
        least = {
            limit: [referral.least_confidence(*answers, limit) for answers in promised]
            for limit in limits.tolist()
        }
        needed = 0.0
        if min(least[max_error]) == math.inf:
            largest = max(promised, key=lambda answers: len(answers[1]))
            needed = referral.examples_needed(*largest, max_error) * len(wrong) / len(largest[1])
        return cls(
            counts=np.bincount(labels, minlength=probs.shape[1]),
            by_unit=by_unit,
            temperature=temperature,
            coverage=coverage,
            per_class=per_class,
            least_probabilities=conformal.least_probabilities(
                probs, labels, coverage, per_class=per_class
            ),
            max_error=max_error,
            least_confidence=min(least[max_error]),
            per_class_error=per_class_error,
            class_probabilities=conformal.least_probabilities(
                probs, labels, coverage, per_class=True
            ),
            class_confidences=np.array(
                [referral.least_confidence(*answers, max_error) for answers in by_class]
            ),
            class_shares=np.array(class_shares, float),
            out_of_fold=out_of_fold,
            false_alarms=false_alarms,
            most_distance=most,
            distances=drift.percentiles(distances),
            confidences=drift.percentiles(probs.max(axis=1)),
            limits=limits,
            least_confidences=np.array(list(least.values())),
            lowest_limit=min(referral.lowest_limit(*answers) for answers in promised),
            examples_needed=needed,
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
        """Returns the fields for JSON, with None in place of infinity, which JSON lacks."""
        arrays = {key: np.asarray(value) for key, value in vars(self).items()}
        return {key: np.where(np.isinf(a), np.array(None), a).tolist() for key, a in arrays.items()}

    def as_results(self, test: LabelledPredictions) -> dict[str, Any]:
        """Returns the safeguards' section of `results.json`, with their figures on `test`."""
        return self.as_json() | {"test": self.measured(test)}

    def decisions(self, probs: Any, scores: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the booleans `prediction_set`, `refer` and `unfamiliar`, in NumPy or JAX."""
        distance = scores.get("distance", 0 * probs[:, 0])
        least = self.class_confidences if self.per_class_error else [self.least_confidence]
        # No comparison holds for a NaN, so it is referred. A runtime's maximum may pass over one.
        is_sure = _is_sure(probs, least) & (probs.sum(axis=1) > 0)
        return {
            "prediction_set": conformal.prediction_sets(probs, self.least_probabilities),
            "refer": ~(is_sure & (distance <= self.most_distance)),
            "unfamiliar": distance > self.most_distance,
        }

    def differences(self, traits: Mapping[str, np.ndarray]) -> list[str]:
        """Describes how these confidences and distances clearly differ from the held-out ones."""
        usual = {"distance": self.distances, "confidence": self.confidences}
        return drift.differences(usual, traits, int(self.counts.sum()))

    def measured(self, test: LabelledPredictions) -> dict[str, Any]:
        """Measures the safeguards on other examples. A figure with nothing to measure is None."""
        sets, referred, unfamiliar = self.decisions(test.probs, test.scores).values()

        def if_referring_below(least: np.ndarray) -> dict[str, Any]:
            return _referral_figures(test, _is_sure(test.probs, least) & ~unfamiliar)

        choices = zip(self.limits.tolist(), self.least_confidences, strict=True)
        found = _set_figures(test, sets) | _referral_figures(test, ~referred)
        found["unfamiliar"] = _mean(unfamiliar)
        found["choices"] = [{"max_error": n} | if_referring_below(least) for n, least in choices]
        found["differences"] = self.differences(test.scores | {"confidence": test.confidence})
        if len(self.class_confidences):
            for_each = conformal.prediction_sets(test.probs, self.class_probabilities)
            found["per_class"] = _set_figures(test, for_each)
            found["per_class_error"] = if_referring_below(self.class_confidences)
        return found


def _is_sure(probs: Any, least: Sequence[float] | np.ndarray) -> Any:
    """Returns whether each top probability reaches `least`: one threshold, or one per class."""
    is_prediction = probs.argmax(axis=1)[:, None] == np.arange(probs.shape[1])[None]
    reaches = probs >= np.array(least, np.float32)[None]
    return (is_prediction & reaches).astype(np.float32).max(axis=1) > 0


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
