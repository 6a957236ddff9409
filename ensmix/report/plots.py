"""The plots of one run. The colours are Okabe and Ito's, which the colour-blind can tell apart."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ensmix.metrics import LabelledPredictions, calibration

STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.hashsalt": "ensmix",
    "text.parse_math": False,  # A class may be called "$5 note".
}
_LOOKS: dict[str, dict[str, Any]] = {
    "ensemble": {"color": "#0072B2", "marker": "o"},
    "individual": {"color": "#D55E00", "marker": "s", "linestyle": "--"},
    "training": {"color": "#555555", "marker": "^", "linestyle": ":"},
}
_WIDTH = 9.5
_MOST_NAMED_CLASSES = 25
_FEWEST_IN_A_SOLID_BIN = 20


def reliability(predictions: LabelledPredictions) -> Figure:
    """Accuracy minus confidence in each of the ECE's bins, and how many examples each holds."""
    figure = Figure(figsize=(_WIDTH, 3.4), layout="constrained")
    gaps, counts = figure.subplots(1, 2, sharex=True)
    edges = np.linspace(0, 1, calibration.ECE_BINS + 1)
    gaps.axhline(0, color="black", linewidth=0.8)
    for name, (probs, labels) in predictions.views().items():
        bins, look = calibration.by_confidence(probs, labels), _LOOKS[name]
        count = bins.count * len(predictions.labels) / len(labels)
        solid = count >= _FEWEST_IN_A_SOLID_BIN
        sparse = (count > 0) & ~solid
        line = look.get("linestyle", "-")
        gaps.plot(bins.confidence[solid], bins.gap[solid], label=name, markersize=5, **look)
        hollow = look | {"linestyle": "none", "fillstyle": "none", "alpha": 0.6}
        gaps.plot(bins.confidence[sparse], bins.gap[sparse], markersize=5, **hollow)
        counts.stairs(count, edges, label=name, color=look["color"], linestyle=line, linewidth=1.5)
    reach = max(0.1, *np.abs(gaps.get_ylim()))
    gaps.set(xlabel="confidence", ylabel="accuracy - confidence", ylim=(-reach, reach))
    gaps.text(0.02, 0.98, "underconfident", transform=gaps.transAxes, va="top", color="#555555")
    gaps.text(0.02, 0.02, "overconfident", transform=gaps.transAxes, color="#555555")
    counts.set(xlabel="confidence", ylabel="examples in the bin", xlim=(0, 1.02))
    counts.legend(loc="upper left")
    for axis in (gaps.xaxis, gaps.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """Loss and accuracy over the epochs and, where there is a validation split, calibration."""
    panels = [("loss", "loss", "nll"), ("accuracy", "accuracy", "accuracy")]
    validated = "validation" in history[0]
    if validated:
        panels += [("ECE", "", "ece"), ("accuracy - confidence", "", "confidence_gap")]
    figure = Figure(figsize=(_WIDTH, 0.4 + 1.3 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels) // 2, 2, sharex=True, squeeze=False)
    epochs = [record["epoch"] for record in history]
    size = 3 if len(epochs) <= 50 else 0

    for axes, (title, train_key, validation_key) in zip(grid.flat, panels, strict=True):
        if train_key:
            values = [record["train"][train_key] for record in history]
            axes.plot(epochs, values, label="training", markersize=size, **_LOOKS["training"])
        for view in ("individual", "ensemble") if validated else ():
            values = [record["validation"][view][validation_key] for record in history]
            axes.plot(epochs, values, label=f"validation, {view}", markersize=size, **_LOOKS[view])
        axes.set_ylabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if title != "loss":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if validation_key == "confidence_gap":
            axes.axhline(0, color="black", linewidth=0.8)
    for axes in grid[-1]:
        axes.set_xlabel("epoch")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def by_member_and_class(values: np.ndarray, class_names: Sequence[str], label: str) -> Figure:
    """A panel for each member, of `values[epochs, K, C]` by epoch and class."""
    epochs, members, num_classes = values.shape
    named = num_classes <= _MOST_NAMED_CLASSES
    columns = min(members, 4)
    rows = -(-members // columns)
    height = 0.9 + 0.19 * min(num_classes, _MOST_NAMED_CLASSES)
    figure = Figure(figsize=(_WIDTH, rows * height), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    low = min(0, values.min())
    for member, axes in enumerate(grid.flat):
        if member >= members:
            axes.set_axis_off()
            continue
        image = axes.imshow(
            values[:, member].T,
            cmap="Blues",
            vmin=low,
            vmax=values.max() if values.max() > low else low + 1,
            aspect="auto",
            interpolation="none",
            extent=(0.5, epochs + 0.5, num_classes - 0.5, -0.5),
        )
        axes.set_title(f"member {member}", fontsize="medium")
        axes.set_xlabel("after epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if named:
            axes.set_yticks(range(num_classes), class_names)
    grid[0, 0].set_ylabel("class")
    figure.colorbar(image, ax=grid, label=label, aspect=15 * rows, pad=0.02)
    return figure


def as_svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def styled() -> Any:
    """The context in which to make and save figures. It leaves the caller's own style alone."""
    return matplotlib.rc_context(STYLE)
