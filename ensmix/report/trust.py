"""The report that answers "can I trust it?", for a fitted model or for saved predictions."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ensmix.core.corruption_names import CORRUPTIONS, KINDS_OF_CORRUPTION
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.report import audit, html, tabulate
from ensmix.report import columns as c
from ensmix.report.plots import style
from ensmix.report.plots import trust as plots
from ensmix.report.promises import Decision, cautions, costs, trade_off
from ensmix.report.sheet import Column, Sheet
from ensmix.report.verdict import verdict


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evidence:
    predictions: LabelledPredictions
    results: Mapping[str, Any]
    """The content of `results.json`. Only "test" is required."""
    class_names: Sequence[str]
    group_names: Sequence[str]
    shift: Mapping[str, Any] | None = None
    """The content of `shift.json`."""
    damaged: LabelledPredictions | None = None
    """The predictions for damaged test images. Each image's group is its corruption."""
    notes: Sequence[str] = ()
    """Notes on how a file of predictions was read."""


def trust_page(title: str, evidence: Evidence) -> str:
    return html.page("trust.html", title=title, trust=trust_content(evidence))


def trust_content(evidence: Evidence) -> dict[str, Any]:
    """Returns the values that the macro in `trust_sections.html` takes."""
    predictions, results = evidence.predictions, evidence.results
    with style.styled():
        figures = {
            "reliability": plots.reliability_diagram(predictions),
            "confusion": plots.confusion(predictions, evidence.class_names),
            "coverage": plots.error_by_coverage(predictions, results.get("safeguards")),
        }
        if evidence.shift:
            views = (results["test"], *evidence.shift["severities"])
            figures["damage"] = plots.under_damage([view["ensemble"] for view in views])
        sources = {name: html.embedded(style.render(f, "svg")) for name, f in figures.items()}
    return {
        "verdict": verdict(results, evidence.class_names, evidence.group_names),
        "decision": Decision.of(results),
        "cautions": [*cautions(results, evidence.class_names)],
        "trade_off": trade_off(results["safeguards"]) if "safeguards" in results else None,
        "costs": results.get("safeguards") and costs(results["safeguards"], evidence.class_names),
        "classes": _precision_and_recall(evidence),
        "damage": _damage_sheet(evidence),
        "notes": evidence.notes,
        "plots": sources,
        "class_calibration": _subset_sheet(evidence, "class", "classes"),
        "groups": _subset_sheet(evidence, "group", "groups"),
        "all_classes_shown": len(evidence.class_names) <= plots.MOST_CLASSES_IN_A_MATRIX,
        "mistakes": not results.get("safeguards")
        and audit.confident_mistakes(predictions, evidence.class_names),
        "audit": "audit" in results and audit.summary(results["audit"]),
        "changes": "changes" in results and tabulate.changes_sheet(results["changes"]),
        "measures": tabulate.every_measure(results["test"]),
    }


def _precision_and_recall(evidence: Evidence) -> Sheet:
    names, true, said = (
        evidence.class_names,
        evidence.predictions.labels,
        evidence.predictions.classes,
    )
    there, given, right = (
        np.bincount(c, minlength=len(names)) for c in (true, said, true[true == said])
    )
    rows = [
        {"name": name, "count": there[c]}
        | ({"recall": right[c] / there[c]} if there[c] else {})
        | ({"precision": right[c] / given[c]} if given[c] else {})
        for c, name in enumerate(names)
    ]
    columns = (
        *(Column("name", "class", ""), Column("count", "test examples", ",d")),
        Column("precision", "right when it says so (precision)", ".0%"),
        Column("recall", "found (recall)", ".0%"),
    )
    return Sheet("Each class", columns, rows)


def _damage_sheet(evidence: Evidence) -> Sheet | None:
    damaged, safeguards = evidence.damaged, Safeguards.from_results(evidence.results)
    if damaged is None or safeguards is None:
        return None
    parts = {"none": evidence.predictions, "any kind": damaged}
    for kind, names in KINDS_OF_CORRUPTION.items():
        numbers = [CORRUPTIONS.index(name) for name in names]
        parts[kind] = damaged.take(np.isin(np.asarray(damaged.groups), numbers))
    rows = [
        {"name": name, "count": len(part.labels), "accuracy": np.mean(part.classes == part.labels)}
        | {"confidence": part.confidence.mean()}
        | safeguards.measured(part)
        for name, part in parts.items()
        if len(part.labels)
    ]
    columns = (
        *(Column("name", "damage", ""), Column("count", "images", ",d")),
        *(Column("accuracy", "right", ".0%"), Column("confidence", "mean confidence", ".0%")),
        Column("referred", "to a person", ".0%"),
        Column("accepted_error", "wrong among the rest", ".1%"),
    )
    return Sheet("", columns, rows)


def _subset_sheet(evidence: Evidence, kind: str, key: str) -> Sheet:
    names = evidence.class_names if kind == "class" else evidence.group_names
    safeguards = evidence.results.get("safeguards") if kind == "class" else None
    rows = []
    for subset in evidence.results["test"].get(key, ()):
        number, figures = subset[kind], subset["ensemble"]
        row = figures | {"name": names[number] if names else str(number), "count": subset["count"]}
        row["confidence"] = figures["accuracy"] - figures["confidence_gap"]
        row["covered"] = safeguards and safeguards["test"]["class_coverage"][number]
        rows.append(row)
    columns = (
        *(Column("name", kind, ""), c.COUNT, Column("accuracy", "right", ".1%")),
        Column("accuracy", "likely range", ".0%", is_range=True),
        *(Column("confidence", "mean confidence", ".1%"), Column("ece", "ECE", ".1%")),
        *(Column("ece_floor", "by chance", ".1%"), Column("covered", "in its set", ".1%")),
    )
    return Sheet(f"Each {kind}", columns, rows)
