"""The plots that set several rows side by side."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from ensmix.metrics.seeds import mean_and_spread
from ensmix.metrics.selective import risk_by_coverage
from ensmix.report import columns as c
from ensmix.report.entry import Series
from ensmix.report.plots import style
from ensmix.report.plots.diagnostics import MOST_NAMES
from ensmix.report.plots.style import Looks
from ensmix.report.sheet import Column, Row
from ensmix.report.tabulate import figures_of, further_columns
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.table import Presentation, as_typed

_LEAST_OF_AN_EVEN_GAP = 0.7
_MOST_LETTERS_IN_A_ROW = 14

Point = tuple[RowRuns, Mapping[str, float]]
_METRICS = {
    "accuracy": "avg acc",
    "adversarial_accuracy": "adv acc",
    "ood_accuracy": "ood acc",
    "ece": "ECE",
}
_ERRORS = {"ece": "ECE", "ace": "ACE", "sce": "SCE", "tace": "TACE"}
_COVERAGES = np.linspace(0.05, 1, 96)  # The risk among fewer examples is mostly noise.


def against_key(entries: Sequence[RowRuns], key: str, presentation: Presentation) -> Figure:
    """Plots each metric against `key`.

    A line joins the rows that differ only in `key`. A row without that key is a level line.
    """
    points = [(e, mean_and_spread([figures_of(r, "ensemble") for r in e.results])) for e in entries]
    methods = {entry.method for entry in entries if key in entry.keys}
    lines: dict[str, list[Point]] = {}
    for point in points:
        lines.setdefault(_line_of(point[0], key, len(methods) > 1, presentation), []).append(point)
    places, scale = _places([entry.settings.get(key) for entry in entries if key in entry.keys])
    looks = style.looks_of(lines)
    for name, ((first, _), *_) in lines.items():
        if key not in first.keys:
            looks[name] |= {"marker": "none", "linestyle": "--"}

    offered = *c.HEADLINE, *further_columns(one for entry in entries for one in entry.results)
    metrics = [metric for metric in offered if any(metric.key in row for _, row in points)]
    ticks = [presentation.shown(value) for value in places]
    is_crowded = len(ticks) * max(map(len, ticks)) > _MOST_LETTERS_IN_A_ROW
    figure, panels = style.panels(len(metrics), 2, 2.3)
    for axes, metric in zip(panels, metrics, strict=True):
        for name, line in lines.items():
            _draw_line(
                axes, [p for p in line if metric.key in p[1]], key, places, metric, looks[name]
            )
        axes.set(xscale=scale, title=style.wrap(metric.heading, 1.9))
        axes.set_xticks(list(places.values()), ticks)
        axes.xaxis.set_minor_locator(NullLocator())
        if is_crowded:
            axes.set_xticklabels(ticks, rotation=45, ha="right", rotation_mode="anchor")
            place = axes.get_subplotspec()  # Slanted names under every row would flatten them all.
            axes.tick_params(labelbottom=place is None or place.is_last_row())
        axes.margins(x=0.1)
        axes.locator_params("y", nbins=5)
        style.add_grid(axes)
        if metric.spec.endswith("%"):
            style.in_percent(axes.yaxis)
    figure.supxlabel(presentation.shown(key), fontsize="medium")
    if len(lines) > 1:
        style.add_legend(figure, looks)
    return figure


def _draw_line(
    axes: Axes,
    line: Sequence[Point],
    key: str,
    places: Mapping[str, float],
    metric: Column,
    look: style.Look,
) -> None:
    """Draws one line. A bar or a band is the seeds' standard deviation."""
    marks = []
    for entry, row in line:
        mean, spread = row[metric.key], row.get(f"{metric.key}_sd", 0)
        if key in entry.keys:
            marks.append((places[as_typed(entry.settings.get(key))], mean, spread))
        else:
            axes.axhline(mean, **look)
            axes.axhspan(mean - spread, mean + spread, color=look["color"], alpha=0.1, linewidth=0)
    if marks:
        x, y, spreads = np.transpose(sorted(marks))
        axes.errorbar(x, y, spreads if spreads.any() else None, capsize=2, elinewidth=0.8, **look)


def _line_of(entry: RowRuns, key: str, among_methods: bool, presentation: Presentation) -> str:
    if key not in entry.keys:
        return entry.label
    words = [f"{k}={as_typed(entry.settings.get(k))}" for k in entry.keys if k != key]
    words = [entry.method, *words] if among_methods or not words else words
    return presentation.shown(" ".join(words)) + entry.mark


def _places(values: Sequence[Any]) -> tuple[dict[str, float], str]:
    """Returns each value's position, and the first scale that spreads them about evenly."""
    distinct = {as_typed(value): value for value in values}
    if all(type(value) in (int, float) for value in values):
        distinct = dict(sorted(distinct.items(), key=lambda item: item[1]))
        numbers = np.array(list(distinct.values()), float)
        scales = {"linear": numbers} | ({"log": np.log(numbers)} if numbers[0] > 0 else {})
        for scale, along in scales.items():
            if np.all(np.diff(along) * (len(along) - 1) >= _LEAST_OF_AN_EVEN_GAP * np.ptp(along)):
                return distinct, scale
    return {text: place for place, text in enumerate(distinct)}, "linear"


def by_size(entries: Sequence[RowRuns], looks: Looks) -> Figure:
    """Plots the seeds' mean mixup loss as members are added, and its change from one member."""
    figure, (levels, changes) = style.panels(2, 3, 3.2, sharex=True)
    shown = {}
    for entry in entries:
        losses, look = (
            _probe_values(entry, "test", "mixup_loss_by_size").mean(axis=0),
            looks[entry.label],
        )
        sizes = range(1, len(losses) + 1)
        if len(losses) == 1:
            look = look | {"linestyle": ":"}
            levels.axhline(losses[0], color=look["color"], linestyle=":")
        else:
            changes.plot(sizes, losses / losses[0] - 1, **look)
        levels.plot(sizes, losses, **look)
        shown[entry.label] = look
    levels.set_ylabel("mixup loss")
    changes.set_ylabel("change from one member")
    style.label_below((levels, changes), "members")
    levels.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.in_percent(changes.yaxis)
    style.add_legend(figure, shown)
    return figure


def against_metrics(entries: Sequence[RowRuns], looks: Looks) -> Figure:
    """Plots each metric against the mixup loss, for each method, seed and split but training."""
    probes = [entry.runs[0].results["probe"] for entry in entries]
    splits = [s for s in probes[0] if s != "train" and all(s in probe for probe in probes)]
    keys = [k for k in _METRICS if all(k in probe[s] for probe in probes for s in splits)]
    shown = list(itertools.product(splits, keys))
    figure, panels = style.panels(len(shown), 2, 2.2)
    dots: style.Look = {"linestyle": "none", "markersize": 5}
    marks = {entry.label: looks[entry.label] | dots for entry in entries}
    for axes, (split, key) in zip(panels, shown, strict=True):
        for entry in entries:
            losses = _probe_values(entry, "test", "mixup_loss")
            axes.plot(losses, _probe_values(entry, split, key), **marks[entry.label])
        axes.set_title(f"{_METRICS[key]} ({split})")
        axes.margins(0.1)
        style.in_percent(axes.yaxis)
    figure.supxlabel("mixup loss (test)", fontsize="medium")
    style.add_legend(figure, marks)
    return figure


def _probe_values(entry: RowRuns, split: str, key: str) -> np.ndarray:
    return np.array([run.results["probe"][split][key] for run in entry.runs])


def gate_shares(seeds: Sequence[Series]) -> Figure:
    """Plots how often the gate is above zero: after the last epoch, and over all epochs."""
    on = np.array([series.values > 0 for series in seeds])
    members, count = on.shape[2:]
    shares = {
        "after the last epoch": on[:, -1].mean(axis=0),
        "over all epochs": on.mean(axis=(0, 1)),
    }
    figure = style.new_figure(1.6 + 0.5 * min(members, 10))
    panels = figure.subplots(2, 1, sharex=True)
    for axes, (title, share) in zip(panels, shares.items(), strict=True):
        edges = np.arange(count + 1) - 0.5, np.arange(members + 1) - 0.5
        image = axes.pcolormesh(*edges, share, cmap="Blues", vmin=0, vmax=1, ec="white", lw=0.5)
        axes.set(title=title, ylabel="member", yticks=range(members), ylim=(members - 0.5, -0.5))
    if count <= MOST_NAMES:
        slanted: style.Look = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        is_long = max(map(len, seeds[0].names)) > 2
        panels[1].set_xticks(range(count), seeds[0].names, **(slanted if is_long else {}))
    panels[1].set_xlabel(seeds[0].kind)
    style.in_percent(figure.colorbar(image, ax=panels, label="share mixed", pad=0.02).ax.yaxis)
    return figure


def by_group(rows: Sequence[Row], looks: Looks) -> Figure:
    """Plots each method's accuracy and ECE in each group, from the rows of one test set."""
    groups, methods = ([*dict.fromkeys(row[key] for row in rows)] for key in ("name", "method"))
    figure = style.new_figure(1.2 + len(groups) * max(0.25, 0.09 * len(methods)))
    panels = figure.subplots(1, 2, sharey=True)
    dots = {method: looks[method] | {"linestyle": "none"} for method in methods}
    for axes, metric in zip(panels, (c.ACCURACY, c.ECE), strict=True):
        for row in rows:
            offset = 0.7 * ((methods.index(row["method"]) + 0.5) / len(methods) - 0.5)
            place, spread = groups.index(row["name"]) + offset, row.get(f"{metric.key}_sd")
            axes.errorbar(
                row[metric.key], place, xerr=spread, elinewidth=0.8, **dots[row["method"]]
            )
        for between in range(1, len(groups)):
            axes.axhline(between - 0.5, color="#e5e5e5", linewidth=0.8)
        axes.set_title(metric.heading)
        axes.locator_params("x", nbins=4 if style.figure_width() > 6 else 2)
        style.in_percent(axes.xaxis)
    labels = [style.wrap(group, 0.3 * style.figure_width()) for group in groups]
    panels[0].set_yticks(range(len(groups)), labels)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    style.add_legend(figure, dots)
    return figure


def risk_and_coverage(entries: Sequence[RowRuns], looks: Looks) -> Figure:
    """Plots the error rate among the most confident test examples. A band spans the seeds."""
    figure, (axes,) = style.panels(1, 3, 3.2)
    faultless = 1.0  # The coverage up to which no run errs, which there is no need to show.
    for number, entry in enumerate(entries):
        risks, look = [], looks[entry.label]
        for saved in (run.predictions("test") for run in entry.runs):
            risk = risk_by_coverage(saved.confidence, saved.classes != saved.labels)
            risks.append(np.interp(_COVERAGES, np.arange(1, len(risk) + 1) / len(risk), risk))
        axes.plot(_COVERAGES, np.mean(risks, axis=0), markevery=(3 * number % 16, 16), **look)
        band = np.min(risks, axis=0), np.max(risks, axis=0)
        faultless = _COVERAGES[band[1] > 0].min(initial=faultless)
        axes.fill_between(_COVERAGES, *band, color=look["color"], alpha=0.15, linewidth=0)
    axes.set(xlabel="coverage (share answered)", ylabel="risk (error rate)")
    axes.set_xlim(max(0, faultless - 0.1), 1.01)
    style.add_grid(axes)
    style.in_percent(axes.xaxis, axes.yaxis)
    style.add_legend(figure, {entry.label: looks[entry.label] for entry in entries})
    return figure


def calibration_errors(entries: Sequence[RowRuns], looks: Looks) -> Figure:
    """Plots four errors of the ensemble and its members, with the seeds' standard deviation."""
    columns = len(_ERRORS) if style.figure_width() > 6 else 2
    labels = [style.wrap(entry.label, 0.36 * style.figure_width()) for entry in entries]
    height = len(entries) * max(0.42, 0.18 * max(label.count("\n") + 1 for label in labels))
    figure = style.new_figure(0.6 + (0.7 + height) * len(_ERRORS) / columns)
    panels = figure.subplots(len(_ERRORS) // columns, columns, sharey=True).ravel()
    for axes, (key, title) in zip(panels, _ERRORS.items(), strict=True):
        for row, entry in enumerate(entries):
            colour = looks[entry.label]["color"]
            for view, offset, fill in (("ensemble", -0.19, colour), ("individual", 0.19, "white")):
                values = entry.values(key, view)
                spread = values.std(ddof=1) if len(values) > 1 else None
                bar = {"color": fill, "edgecolor": colour, "xerr": spread}
                axes.barh(row + offset, values.mean(), 0.34, **bar)
        axes.set_title(title)
        axes.set_xlim(left=0)
        axes.locator_params("x", nbins=3 if columns > 2 else 2)
        style.in_percent(axes.xaxis)
    panels[0].set_yticks(range(len(entries)), labels)
    panels[0].invert_yaxis()
    key_look = {"color": style.GREY, "marker": "s", "markersize": 8, "linestyle": "none"}
    hollow = key_look | {"markerfacecolor": "white"}
    style.add_legend(figure, {"ensemble": key_look, "individual": hollow})
    return figure
