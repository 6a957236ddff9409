"""The course of one run."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensmix.report.plots import style

_LOOKS: style.Looks = {
    "ensemble": {"color": "#0072B2", "marker": "o"},
    "individual": {"color": "#D55E00", "marker": "s", "linestyle": "--"},
    "training": {"color": style.GREY, "marker": "^", "linestyle": ":"},
}


def curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """Loss and accuracy over the epochs and, where there is a validation split, calibration."""
    panels = [("loss", "loss", "nll"), ("accuracy", "accuracy", "accuracy")]
    validated = {
        record["epoch"]: record["validation"] for record in history if "validation" in record
    }
    if validated:
        panels += [("ECE", "", "ece"), ("accuracy - confidence", "", "confidence_gap")]
    figure = style.new_figure(0.4 + 1.3 * len(panels))
    grid = figure.subplots(len(panels) // 2, 2, sharex=True, squeeze=False)
    epochs = [record["epoch"] for record in history]
    size = 3 if len(epochs) <= 50 else 0

    for axes, (title, train_key, validation_key) in zip(grid.flat, panels, strict=True):
        if train_key:
            values = [record["train"][train_key] for record in history]
            axes.plot(epochs, values, label="training", markersize=size, **_LOOKS["training"])
        for view in ("individual", "ensemble") if validated else ():
            values = [figures[view][validation_key] for figures in validated.values()]
            # A line through one point would show nothing.
            look = _LOOKS[view] | {"markersize": 3 if len(validated) == 1 else size}
            axes.plot(list(validated), values, label=f"validation, {view}", **look)
        axes.set_ylabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if title != "loss":
            style.in_percent(axes.yaxis)
        if validation_key == "confidence_gap":
            axes.axhline(0, color="black", linewidth=0.8)
    for axes in grid[-1]:
        axes.set_xlabel("epoch")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
