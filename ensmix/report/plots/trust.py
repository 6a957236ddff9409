"""One model's predictions, for someone who must decide whether to rely on them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ensmix.metrics import LabelledPredictions, calibration, noise, referral
from ensmix.report.plots import style

MOST_CLASSES_IN_A_MATRIX = 25
_BLUE, _ORANGE = "#0072B2", "#D55E00"
_FEWEST_IN_A_BIN = 5
_LONGEST_NAME = 22


def reliability_diagram(predictions: LabelledPredictions) -> Figure:
    bins = calibration.by_confidence(predictions.probs, predictions.labels)
    shown = bins.count >= min(_FEWEST_IN_A_BIN, bins.count.max())
    said, right = bins.confidence[shown], bins.accuracy[shown]
    ranges = [
        noise.interval_of_share(*one, "") for one in zip(right, bins.count[shown], strict=True)
    ]

    figure = style.new_figure(3.8)
    diagram, counts = figure.subplots(1, 2, sharex=True)
    diagram.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    diagram.vlines(
        said, *np.array([[*r.values()] for r in ranges]).T, color=_BLUE, alpha=0.35, lw=3
    )
    diagram.plot(said, right, color=_BLUE, marker="o", clip_on=False)
    diagram.text(0.03, 0.97, "too modest", va="top", color=style.GREY)
    diagram.text(0.97, 0.03, "too sure", ha="right", color=style.GREY)
    diagram.set(xlabel="its confidence", ylabel="how often it is right", xlim=(0, 1), ylim=(0, 1))
    width = 1 / calibration.ECE_BINS
    counts.bar((np.arange(len(bins.count)) + 0.5) * width, bins.count, 0.9 * width, color=_BLUE)
    counts.set(xlabel="its confidence", ylabel="examples")
    counts.locator_params("y", integer=True)
    style.in_percent(diagram.xaxis, diagram.yaxis)
    return figure


def confusion(predictions: LabelledPredictions, names: Sequence[str]) -> Figure:
    """Plots the confusion matrix. Of too many classes, it keeps those in the most mistakes."""
    true, said = predictions.labels, predictions.classes
    mistakes = np.bincount(np.append(true[true != said], said[true != said]), minlength=len(names))
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES_IN_A_MATRIX])
    counts = np.array([np.bincount(said[true == c], minlength=len(names)) for c in kept])
    counts, shares = counts[:, kept], (counts / counts.sum(axis=1, keepdims=True).clip(1))[:, kept]

    figure = style.new_figure(1.8 + 0.33 * len(kept))
    axes = figure.subplots()
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    size = "small" if len(kept) <= 15 and counts.max() < 1000 else "xx-small"
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.35 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=size)
    labels = [n if len(n := names[c]) <= _LONGEST_NAME else f"{n[:_LONGEST_NAME]}…" for c in kept]
    axes.set_xticks(range(len(kept)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(kept)), labels)
    axes.set(xlabel="its answer", ylabel="the true class")
    return figure


def error_by_coverage(
    predictions: LabelledPredictions, safeguards: Mapping[str, Any] | None
) -> Figure:
    wrong = predictions.classes != predictions.labels
    errors = referral.error_by_coverage(predictions.confidence, wrong)
    # The first few are noise.
    shown = np.unique(np.linspace(len(errors) // 20, len(errors) - 1, 400).astype(int))
    figure = style.new_figure(3.4)
    axes = figure.subplots()
    axes.plot((shown + 1) / len(errors), errors[shown], color=_BLUE, label="on the test examples")
    if safeguards:
        test, limit = safeguards["test"], safeguards["max_error"]
        axes.axhline(
            limit, color=style.GREY, linestyle="--", linewidth=1, label="the limit asked for"
        )
        if test["accepted_error"] is not None:
            point = 1 - test["referred"], test["accepted_error"]
            axes.plot(*point, "D", color=_ORANGE, ms=8, clip_on=False, label="where it refers")
        figure.legend(loc="outside upper center", ncols=3)
    axes.set(xlabel="examples that it answers, most confident first", ylabel="errors among those")
    axes.set(xlim=(0, 1), ylim=(0, max(0.02, 1.05 * axes.get_ylim()[1])))
    style.in_percent(axes.xaxis, axes.yaxis)
    return figure


def under_damage(by_severity: Sequence[Mapping[str, float]]) -> Figure:
    """Plots accuracy and confidence, from the test split to the strongest corruptions."""
    right = np.array([figures["accuracy"] for figures in by_severity])
    said = right - [figures["confidence_gap"] for figures in by_severity]
    figure = style.new_figure(3.4)
    axes = figure.subplots()
    axes.plot(right, color=_BLUE, marker="o", label="how often it is right")
    axes.plot(said, color=_ORANGE, marker="s", linestyle="--", label="its mean confidence")
    axes.set_xticks(range(len(right)), ["none", *map(str, range(1, len(right)))])
    axes.set(xlabel="severity of the damage", ylim=(0, 1.03))
    axes.grid(axis="y", color="#e5e5e5")
    style.in_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
