"""Whether a model can be trusted, in plain words."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ensmix.core.errors import some_of
from ensmix.metrics import conformal
from ensmix.metrics.pass_fail import broken_promises, looks_calibrated
from ensmix.report import audit, promises
from ensmix.report.promises import basis_of, describe_proof, describe_referral, percent

Figures = Mapping[str, Any]

_FEWEST_TO_JUDGE = 100
_FEWEST_IN_A_SUBSET = 10
_CLEARLY_TOO_HIGH_ECE = 0.1


@dataclasses.dataclass(frozen=True)
class Verdict:
    answer: str
    reasons: Sequence[str]


def verdict(results: Figures, class_names: Sequence[str], group_names: Sequence[str]) -> Verdict:
    test, safeguards = results["test"], results.get("safeguards")
    figures, count = test["ensemble"], test["count"]
    guessing = max(one["count"] for one in test["classes"]) / count
    is_calibrated, broken = looks_calibrated(figures), broken_promises(safeguards, test)
    faults = [*_weak_spots(test, "class", class_names), *_weak_spots(test, "group", group_names)]

    differences = safeguards["test"]["differences"] if safeguards else None
    warnings = [*_warnings(results, class_names)]

    if count < _FEWEST_TO_JUDGE:
        answer = f"It is too early to say: {count} test examples are too few."
    elif broken and differences:
        answer = (
            "Not on these test images. They are unlike the images that it learned from, as if of "
            "other scenes or cameras, so its promises do not hold there. Recalibrate it on "
            "labelled images from where it will be used or, better, train on some."
        )
    elif figures["accuracy_low"] <= guessing and is_calibrated and guessing < 1:
        answer = "Its confidence is honest, but it is not clearly better than a guess."
    elif broken:
        answer = f"Not here: its promise of {' and of '.join(broken)} fails. Recalibrate it."
    elif not is_calibrated:
        answer = "Not at face value: its confidence does not match how often it is right."
    elif warnings:
        some = "a warning" if len(warnings) == 1 else f"{len(warnings)} warnings"
        answer = f"Perhaps: the test shows no fault, but its data has {some}, listed below."
    elif figures["ece_high"] > _CLEARLY_TOO_HIGH_ECE:
        answer = f"Perhaps: {count:,} test examples show no fault, but could hide a large one."
    else:
        but = ", though not equally for all of them" if faults else ""
        answer = f"Yes, its confidence can be trusted on examples like the test set's{but}."

    reasons = [
        *(f"Warning: {warning}" for warning in warnings),
        f"On {count:,} test examples it is right {figures['accuracy']:.1%} of the time (the true "
        f"rate is likely from {figures['accuracy_low']:.1%} to {figures['accuracy_high']:.1%}). "
        f"Always answering the commonest class would be right {guessing:.1%} of the time.",
        _describe_confidence(figures, is_calibrated),
        *faults,
    ]
    if safeguards:
        reasons += [
            describe_referral(results),
            *_describe_unfamiliar(safeguards, is_broken=bool(broken)),
        ]
        if safeguards["per_class_error"]:
            reasons += promises.always_referred(safeguards, class_names)
        reasons += [
            *_describe_sets(safeguards, class_names),
            describe_proof(results, has_warnings=bool(warnings)),
        ]
        reasons += promises.describe_class_shares(safeguards, class_names)
    if damaged := results.get("damage") or results.get("shift"):
        shift = damaged["ensemble"]
        reasons.append(
            f"On noisy, blurred and otherwise damaged copies of {damaged['count']:,} test "
            f"images, it is right {shift['accuracy']:.0%} of the time and says "
            f"{shift['accuracy'] - shift['confidence_gap']:.0%}. Nothing above is promised for "
            "images unlike those that it was calibrated on."
        )
    return Verdict(answer, reasons)


def _warnings(results: Figures, names: Sequence[str]) -> Iterator[str]:
    yield from results.get("warnings", ())
    yield from audit.leaks(results.get("audit", {}))
    if safeguards := results.get("safeguards"):
        counts = zip(names, safeguards["counts"], safeguards["class_units"], strict=True)
        if absent := [name for name, count, units in counts if not count + units]:
            yield (
                f"The {basis_of(safeguards)} hold no {some_of(absent)}, so its promises have not "
                "been checked on those. Recalibrate it on some images of each class."
            )
        expected = zip(safeguards["is_rare"], safeguards["expected_misses"], strict=True)
        if unprotected := sum(is_rare and misses == 1 for is_rare, misses in expected):
            yield f"There are too few images to protect {unprotected:,} of the rare classes."


def _describe_unfamiliar(safeguards: Figures, *, is_broken: bool) -> Iterator[str]:
    if differences := safeguards["test"]["differences"]:
        yield (
            "Beside the images that its promises were fitted on, the test images are "
            f"{' and '.join(differences)}. Nothing is promised for such images"
            + ("." if is_broken else ", though the test shows no promise to fail.")
        )
    if safeguards["most_distance"] is not None:
        yield (
            "It also refers an image that is unlike its training images, as it did for "
            f"{safeguards['test']['unfamiliar']:.1%} of the test images. That catches photos of "
            "something quite different, but it often misses a new class that looks like its own."
        )


def _describe_confidence(figures: Figures, is_calibrated: bool) -> str:
    gap, ece = figures["confidence_gap"], figures["ece"]
    said = f"Its mean confidence is {figures['accuracy'] - gap:.1%}"
    if not is_calibrated and abs(gap) > ece / 2:
        said += ", so it is " + ("too modest" if gap > 0 else "too sure of itself")
    return (
        f"{said}. A stated confidence is off by {100 * ece:.1f} points on average (the ECE); "
        f"chance alone would give {100 * figures['ece_floor']:.1f} on this many examples."
    )


def _weak_spots(test: Figures, kind: str, names: Sequence[str]) -> Iterator[str]:
    """Describes the least accurate class or group, if it is clearly behind the whole split."""
    subsets = test.get("classes" if kind == "class" else "groups", ())
    judged = [one for one in subsets if one["count"] >= _FEWEST_IN_A_SUBSET]
    if len(judged) > 1:
        worst = min(judged, key=lambda one: one["ensemble"]["accuracy"])
        figures, name = worst["ensemble"], names[worst[kind]] if names else worst[kind]
        if figures["accuracy_high"] < test["ensemble"]["accuracy"] - 0.02:
            yield (
                f'It is weakest on the {kind} "{name}": right {figures["accuracy"]:.0%} of the '
                f"time on those {worst['count']:,} examples, while it says "
                f"{figures['accuracy'] - figures['confidence_gap']:.0%}."
            )


def _describe_sets(safeguards: Figures, names: Sequence[str]) -> Iterator[str]:
    wanted, counts, test = safeguards["coverage"], safeguards["counts"], safeguards["test"]
    needed = conformal.fewest_examples(wanted)
    if sum(counts) < needed:
        yield (
            f"{sum(counts)} {basis_of(safeguards)} are too few for sets of {percent(wanted)} "
            f"coverage, which need {needed}. So every prediction set holds every class."
        )
        return
    scope = "for each class" if safeguards["per_class"] else "overall"
    covered = {n: c for n, c in zip(names, test["class_coverage"], strict=True) if c is not None}
    worst = min(covered, key=covered.__getitem__)
    yield (
        f"Its prediction sets are made to hold the true class {percent(wanted)} of the time, "
        f"{scope}. On the test examples they did so {test['coverage']:.1%} of the time, with "
        f'{test["set_size"]:.2f} classes in a set on average; least often for "{worst}" '
        f"({covered[worst]:.0%})."
    )
    if safeguards["per_class"]:
        yield from promises.in_every_set(safeguards, names)
