"""Decides whether test figures show a model to be miscalibrated, or its promises to be broken."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

from ensmix.metrics import noise

Figures = Mapping[str, Any]

_TOLERABLE_ECE = 0.03
_FALSE_ALARMS = 0.00135  # Three standard deviations.


def looks_calibrated(figures: Figures) -> bool:
    """Returns whether the figures are consistent with a calibrated model."""
    leans = figures["confidence_gap_low"] > 0 or figures["confidence_gap_high"] < 0
    if leans and abs(figures["confidence_gap"]) > _TOLERABLE_ECE:
        return False
    return figures["ece_low"] <= _TOLERABLE_ECE


def broken_promises(safeguards: Figures | None, figures: Figures) -> list[str]:
    """Returns the promises that the test examples miss by more than chance explains."""
    if not safeguards:
        return []
    test, wanted, broken = safeguards["test"], safeguards["coverage"], []
    count, fitted_on = figures["count"], safeguards["counts"]
    if _is_short(test["coverage"], wanted, count, sum(fitted_on)):
        broken.append("coverage")
    elif safeguards["per_class"] and any(
        _is_short(test["class_coverage"][number], wanted, tested, fitted_on[number], len(fitted_on))
        for number, tested in ((one["class"], one["count"]) for one in figures["classes"])
    ):
        broken.append("coverage for each class")
    if (error := test["accepted_error"]) is not None:
        accepted, limit = round(count * (1 - test["referred"])), safeguards["max_error"]
        if noise.interval_of_share(error, accepted, "error")["error_low"] > limit:
            broken.append("few errors")
        elif safeguards["per_class_error"] and any(
            answers and _is_short(1 - wrong / answers, 1 - limit, answers, math.inf, len(fitted_on))
            for wrong, answers in zip(test["class_errors"], test["class_answers"], strict=True)
        ):
            broken.append("few errors for each class")
    for one in figures["classes"]:
        if share := safeguards["catch"][one["class"]]:
            missed = test["class_misses"][one["class"]] / one["count"]
            if noise.interval_of_share(missed, one["count"], "missed")["missed_low"] > 1 - share:
                return [*broken, "catching a class"]
    return broken


def _is_short(
    coverage: float, wanted: float, tested: int, fitted_on: float, tries: int = 1
) -> bool:
    """Returns whether `coverage` is below `wanted` by more than chance explains.

    Both sets of examples are samples. The more classes are tried, the further one may stray.
    """
    variance = wanted * (1 - wanted) * (1 / tested + 1 / max(1, fitted_on))
    return coverage < wanted + NormalDist().inv_cdf(_FALSE_ALARMS / tries) * math.sqrt(variance)
