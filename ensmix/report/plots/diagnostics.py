"""The plots of a run's training, its gates, its maps of the plane and its corrupted sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensmix.core.corruption_names import SEVERITIES
from ensmix.report.entry import Entry, Series
from ensmix.report.plots import style
from ensmix.report.plots.style import Looks

_LOOKS: style.Looks = {
    "ensemble": {"color": "#0072B2", "marker": "o"},
    "individual": {"color": "#D55E00", "marker": "s", "linestyle": "--"},
    "training": {"color": style.GREY, "marker": "^", "linestyle": ":"},
}
MOST_NAMES = 25
_POINTS = ({"color": "#0072B2", "marker": "o"}, {"color": "#E69F00", "marker": "^"})


def curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """Plots loss and accuracy over the epochs, and calibration if there is a validation split."""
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


def over_epochs(series: Series, label: str) -> Figure:
    """Plots a logged series over the epochs, with a panel for each member."""
    epochs, members, count = series.values.shape
    columns = min(members, 4)
    rows = -(-members // columns)
    figure = style.new_figure(rows * (0.9 + 0.19 * min(count, MOST_NAMES)))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    low, high = min(0, series.values.min()), series.values.max()
    for member, axes in enumerate(grid.flat):
        if member >= members:
            axes.set_axis_off()
            continue
        image = axes.imshow(
            series.values[:, member].T,
            cmap="Blues",
            vmin=low,
            vmax=high if high > low else low + 1,
            aspect="auto",
            interpolation="none",
            extent=(0.5, epochs + 0.5, count - 0.5, -0.5),
        )
        axes.set(title=f"member {member}", xlabel="after epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if count <= MOST_NAMES:
            axes.set_yticks(range(count), series.names)
    grid[0, 0].set_ylabel(series.kind)
    figure.colorbar(image, ax=grid, label=label, aspect=15 * rows, pad=0.02)
    return figure


def maps(panels: Mapping[str, Mapping[str, np.ndarray]], reach: str, quantity: str) -> Figure:
    """Draws a map for each method, all on one scale, with the training points on top."""
    most = 3 if style.figure_width() > 6 else 2
    columns, side = min(len(panels), most), style.figure_width() / (most + 0.4)
    rows = -(-len(panels) // columns)
    figure = style.new_figure(0.2 + 1.04 * side * rows)
    figure.set_figwidth(figure.get_figwidth() * (columns + 0.4) / (most + 0.4))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    key = f"{reach}_{quantity}"
    darkest = max(0.5, *(found[key].max() for found in panels.values()))
    for axes, (label, found) in zip(grid.flat, panels.items(), strict=False):
        extent = tuple(found[f"{reach}_extent"])
        image = axes.imshow(
            found[key],
            "Greys",
            extent=extent,
            origin="lower",
            vmin=0,
            vmax=darkest,
            interpolation="bilinear",
        )
        for number in np.unique(found["labels"]):
            points, look = found["points"][found["labels"] == number], _POINTS[number % 2]
            axes.scatter(*points.T, s=side**2 if reach == "near" else 1, linewidths=0, **look)
        axes.set_title(style.wrap(label, side - 0.3))
        axes.spines[:].set_visible(True)
    for axes in grid.flat[len(panels) :]:
        axes.set_axis_off()
    style.in_percent(figure.colorbar(image, ax=grid, label=quantity, aspect=15 * rows).ax.yaxis)
    return figure


def by_severity(entries: Sequence[Entry], looks: Looks) -> Figure:
    """Plots the ensemble's accuracy and ECE, with a box over the corruptions of each severity."""
    figure, panels = style.panels(2, max(3, len(entries)), 3.2, sharex=True)
    width = 0.8 / max(2, len(entries))
    for axes, key, title in zip(panels, ("accuracy", "ece"), ("accuracy", "ECE"), strict=True):
        for number, entry in enumerate(entries):
            places = np.array([0, *SEVERITIES]) + width * (number - (len(entries) - 1) / 2)
            values = [entry.by_corruption(key, severity) for severity in SEVERITIES]
            _draw_boxes(axes, values, places[1:], 0.8 * width, looks[entry.label]["color"])
            means = [entry.values(key).mean(), *np.mean(values, axis=1)]
            axes.plot(places, means, linewidth=0.6, zorder=3, **looks[entry.label])
        axes.set_xticks([0, *SEVERITIES], ["test", *map(str, SEVERITIES)])
        axes.set_ylabel(title)
        style.add_grid(axes)
        style.in_percent(axes.yaxis)
    panels[1].set_ylim(bottom=0)
    style.label_below(panels, "severity of corruption")
    if len(entries) > 1:
        style.add_legend(figure, {entry.label: looks[entry.label] for entry in entries})
    return figure


def _draw_boxes(
    axes: Axes, values: Sequence[np.ndarray], places: np.ndarray, width: float, colour: str
) -> None:
    line = {"color": colour, "linewidth": 0.7}
    axes.boxplot(
        values,
        positions=places,
        widths=width,
        whis=(0, 100),
        showcaps=False,
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": to_rgba(colour, 0.25), "edgecolor": colour, "linewidth": 0.7},
        whiskerprops=line,
        medianprops=line,
    )
