"""What a model's promises mean in use, for all its answers and for its weakest class."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from ensmix.core.errors import some_of
from ensmix.metrics import conformal, protection, referral
from ensmix.report.sheet import Column, Sheet

Figures = Mapping[str, Any]

_FEWEST_TO_BLAME_THE_MODEL = 100
_MOST_DESCRIBED = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decision:
    """Counts of test images."""

    count: int
    answered: int
    wrong: int
    unfamiliar: int

    @classmethod
    def of(cls, results: Figures) -> Self | None:
        if "safeguards" not in results:
            return None
        count, test = results["test"]["count"], results["safeguards"]["test"]
        answered = round(count * (1 - test["referred"]))
        return cls(
            count=count,
            answered=answered,
            wrong=round(answered * (test["accepted_error"] or 0)),
            unfamiliar=round(count * test["unfamiliar"]),
        )

    @property
    def referred(self) -> int:
        return self.count - self.answered

    def __str__(self) -> str:
        if not self.answered:
            return f"It answers none of {self.count:,} test images alone: all go to a person."
        odd = f", {self.unfamiliar:,} of them because they are unlike its training images"
        return (
            f"Of {self.count:,} test images it answers {self.answered:,} alone "
            f"({self.answered / self.count:.0%}), and is wrong on {self.wrong:,} of those "
            f"({self.wrong / self.answered:.1%}). The other {self.referred:,} go to a person"
            f"{odd if self.unfamiliar else ''}."
        )


def cautions(results: Figures, names: Sequence[str]) -> Iterator[str]:
    """Yields what must be read before the decision: any bursts, and each protected class."""
    if bursts := results.get("bursts"):
        yield (
            f"These photos were shot in bursts: {bursts['photos']:,} of them show only about "
            f"{bursts['scenes']:,} scenes. A simple model is right on "
            f"{bursts['accuracy_beside_look_alikes']:.0%} of them if it has seen their scene, and "
            f"on {bursts['accuracy_on_new_scenes']:.0%} if not. So the promises are fitted on "
            "whole scenes. To have more photos answered, add photos of new scenes: more of the "
            "same ones do not help."
        )
    if safeguards := results.get("safeguards"):
        tested = {one["class"]: one["count"] for one in results["test"]["classes"]}
        chosen = [
            c for c, rare in enumerate(safeguards["is_rare"]) if rare or safeguards["catch"][c]
        ]
        said = [_describe_protection(safeguards, c, names[c], tested.get(c, 0)) for c in chosen]
        yield from (
            said if len(said) <= _MOST_DESCRIBED else _list_protected(safeguards, chosen, names)
        )


def _describe_protection(safeguards: Figures, c: int, name: str, tested: int) -> str:
    share, count = safeguards["catch"][c], safeguards["class_units"][c]
    needed = protection.fewest_to_catch(share) if share else protection.FEWEST_OF_A_RARE_CLASS
    lacks = f"needs {needed - count} more independent {_kind_of(safeguards)} images"
    if count < needed and share:
        return (
            f'To catch {percent(share)} of "{name}", it {lacks} of that class. Until then it '
            "refers every other answer to a person."
        )
    if count < needed:
        return (
            f'"{name}" is too rare for any promise, and may often be missed. It has {count}, and '
            f"{lacks} of that class."
        )
    promise = f'"{name}" is rare, so an image that may be of it goes to a person.'
    if share:
        promise = (
            f'At least {percent(share)} of "{name}" is answered as such or goes to a person, with '
            f"{referral.CERTAINTY:.0%} certainty."
        )
    missed = f" It missed {safeguards['test']['class_misses'][c]} of {tested} test images."
    return (
        f"{promise} Expect it to miss up to about {safeguards['expected_misses'][c]:.0%} of that "
        f"class, judging by {count:,} images.{missed if tested else ''}"
    )


def _list_protected(
    safeguards: Figures, chosen: Sequence[int], names: Sequence[str]
) -> Iterator[str]:
    misses, counts = safeguards["expected_misses"], safeguards["class_units"]
    if protected := [f"{names[c]} {misses[c]:.0%}" for c in chosen if misses[c] < 1]:
        yield (
            "An image that may be of a rare or a chosen class goes to a person. Expect it to miss "
            f"up to about this much of each: {', '.join(protected)}."
        )
    fewest = protection.FEWEST_OF_A_RARE_CLASS
    if lacking := [f"{names[c]} {fewest - counts[c]}" for c in chosen if misses[c] == 1]:
        yield (
            "Some classes are too rare for any promise, and may often be missed. They need this "
            f"many more independent {_kind_of(safeguards)} images: {', '.join(lacking)}."
        )


def trade_off(safeguards: Figures) -> Sheet:
    """Tabulates what each of some limits on the error rate would have done on the test images."""
    rows = []
    for choice, least in zip(
        safeguards["test"]["choices"], safeguards["least_confidences"], strict=True
    ):
        chosen = "chosen" if choice["max_error"] == safeguards["max_error"] else ""
        note = ", ".join(filter(None, [chosen, "" if any(least) else "cannot be promised"]))
        limit = {"limit": percent(choice["max_error"]), "note": note}
        rows.append(choice | limit | {"answered": 1 - choice["referred"]})
    columns = (
        Column("limit", "limit on errors", ""),
        Column("answered", "answered alone", ".0%"),
        Column("accepted_error", "wrong among those", ".1%"),
        Column("referred", "to a person", ".0%"),
        Column("note", "", ""),
    )
    return Sheet("A stricter or a looser limit", columns, rows)


def describe_referral(results: Figures) -> str:
    safeguards = results["safeguards"]
    limit, least = percent(safeguards["max_error"]), safeguards["least_confidence"]
    if least is not None and safeguards["per_class_error"]:
        return (
            "It refers an image to a person when its confidence is below a threshold for the class "
            f"that it predicts. That is meant to keep its errors under {limit} within each "
            f"predicted class, with {referral.CERTAINTY:.0%} certainty for each."
        )
    if least is not None:
        return (
            f"It refers an image to a person when its confidence is below {least:.2%}. That is "
            f"meant to keep its errors on the rest under {limit}, with {referral.CERTAINTY:.0%} "
            "certainty."
        )
    count = sum(safeguards["counts"])
    said = (
        f"An error rate of {limit} cannot be promised from {count:,} {basis_of(safeguards)}, so "
        "every image is referred to a person."
    )
    if (lowest := safeguards["lowest_limit"]) < 1:
        said += f" {percent(lowest)} can be promised, with --max-error {lowest:g}."
    if needed := safeguards["examples_needed"]:
        more = math.ceil(max(1, needed - count) / 10) * 10
        return f"{said} For {limit}, it needs about {more:,} more {basis_of(safeguards)}."
    if count < _FEWEST_TO_BLAME_THE_MODEL:
        return f"{said} For {limit}, it needs many more {basis_of(safeguards)}."
    return f"{said} For {limit}, it needs to be a better model: even its surest answers err more."


def describe_proof(results: Figures, *, has_warnings: bool) -> str:
    """Says how far the promises can be relied on."""
    safeguards = results["safeguards"]
    basis = f"The promises were fitted on {sum(safeguards['counts']):,} {basis_of(safeguards)}"
    if safeguards["out_of_fold"]:
        basis += (
            ", each predicted by a copy of the model that was trained without it. So they are "
            "measured to hold, and not proven"
        )
    elif has_warnings:
        basis += ". Because of the warnings about its data, they cannot be called proven"
    elif "bursts" in results:
        basis += ". Its bursts were only estimated, so they cannot be called proven"
    else:
        basis += " that it was not trained on, for which they are proven"
    return f"{basis}. They are for new images that are collected in the same way."


def basis_of(safeguards: Figures) -> str:
    return f"{'independent ' * safeguards['by_unit']}{_kind_of(safeguards)} images"


def _kind_of(safeguards: Figures) -> str:
    return "training" if safeguards["out_of_fold"] else "calibration"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def costs(safeguards: Figures, names: Sequence[str]) -> Sheet | None:
    """Tabulates the promises on the test images: as they are, and with each unused option."""
    test = safeguards["test"]
    if "per_class" not in test:
        return None
    ways = {"as it is": test}
    for key in ("per_class", "per_class_error"):
        if not safeguards[key]:
            ways[f"--{key.replace('_', '-')}"] = test | test[key]
    columns = (
        *(Column("way", "promise", ""), Column("set_size", "classes in a set", ".2f")),
        Column("least_covered", "least often in its set", ""),
        Column("referred", "to a person", ".0%"),
        Column("most_wrong", "most often wrong when it answers", ""),
    )
    rows = [found | {"way": way} | _weakest(found, names) for way, found in ways.items()]
    notes = [*in_every_set(safeguards, names), *always_referred(safeguards, names)]
    return Sheet("Promises for each class, and what they cost", columns, rows, notes)


def in_every_set(safeguards: Figures, names: Sequence[str]) -> Iterator[str]:
    needed = conformal.fewest_examples(safeguards["coverage"])
    if rare := [name for name, n in zip(names, safeguards["counts"], strict=True) if n < needed]:
        yield (
            f"With --per-class, a class needs {needed} {basis_of(safeguards)}. These have fewer, "
            f"so they are then in every set: {some_of(rare)}."
        )


def always_referred(safeguards: Figures, names: Sequence[str]) -> Iterator[str]:
    thresholds = zip(names, safeguards["class_confidences"], strict=True)
    if never := [name for name, least in thresholds if least is None]:
        yield (
            f"With --per-class-error, {percent(safeguards['max_error'])} cannot be promised for "
            f"these answers, so each of them then goes to a person: {some_of(never)}."
        )


def describe_class_shares(safeguards: Figures, names: Sequence[str]) -> Iterator[str]:
    if shares := safeguards["class_shares"]:
        named = [f"{name} {share:.0%}" for name, share in zip(names, shares, strict=True)]
        yield (
            f"Its confidence and promises are for these shares of the classes: {some_of(named)}. "
            "Its own held-out and test images were thinned at random to have those shares."
        )


def _weakest(found: Figures, names: Sequence[str]) -> dict[str, str]:
    covered = [(c, n) for c, n in zip(found["class_coverage"], names, strict=True) if c is not None]
    answers = zip(found["class_errors"], found["class_answers"], names, strict=True)
    errors = [(wrong / n, f"{name}, {wrong} of {n}") for wrong, n, name in answers if wrong]
    least, name = min(covered)
    return {"least_covered": f"{name}, {least:.0%}", "most_wrong": max(errors)[1] if errors else ""}
