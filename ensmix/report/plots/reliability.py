"""Accuracy minus confidence in each of the ECE's bins."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from ensmix.metrics.calibration import ECE_BINS
from ensmix.report.entry import Entry
from ensmix.report.plots import style
from ensmix.report.plots.style import Looks

FEWEST_IN_A_SOLID_BIN = 20
_SEVERITIES = (1, 3, 5)
_GAP = "accuracy \N{MINUS SIGN} confidence"


def reliability(entries: Sequence[Entry], looks: Looks) -> Figure:
    """Plots each bin's gap on the test split, beside the number of examples in each bin."""
    figure, (gaps, counts) = style.panels(2, 3, 3.2, sharex=True)
    _draw_gaps(gaps, entries, looks, severity=0)
    _label_gaps(gaps)
    centres = (np.arange(ECE_BINS) + 0.5) / ECE_BINS
    for entry in entries:
        for view, line in style.LINES.items():
            count = _counts(entry, 0, view)
            counts.plot(
                centres, np.where(count, count, np.nan), **_look(looks[entry.label], view), **line
            )
    style.label_below((gaps, counts), "confidence")
    counts.set(ylabel="examples in the bin", yscale="log")
    counts.set_ylim(bottom=max(0.8, counts.get_ylim()[0]))
    counts.yaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    _add_legend(figure, entries, looks)
    return figure


def reliability_under_shift(entries: Sequence[Entry], looks: Looks) -> Figure:
    """Plots each bin's gap under shift. Each panel pools the 15 corruptions of one severity."""
    figure, panels = style.panels(len(_SEVERITIES), 2.2, 3, sharex=True, sharey=True)
    for axes, severity in zip(panels, _SEVERITIES, strict=True):
        _draw_gaps(axes, entries, looks, severity)
        axes.set_title(f"severity {severity}")
        axes.set_ylabel(_GAP)
        axes.label_outer()
    _label_gaps(panels[0])
    style.label_below(panels, "confidence")
    _add_legend(figure, entries, looks)
    return figure


def _draw_gaps(axes: Axes, entries: Sequence[Entry], looks: Looks, severity: int) -> None:
    """Bins of few examples get a faint mark, and do not stretch the axis."""
    axes.axhline(0, color="black", linewidth=0.8)
    sparse = []
    for entry in entries:
        for view, line in style.LINES.items():
            bins, look = entry.bins(severity, view), _look(looks[entry.label], view)
            solid = _counts(entry, severity, view) >= FEWEST_IN_A_SOLID_BIN
            label = f"{entry.label}, {view}"
            axes.plot(bins.confidence[solid], bins.gap[solid], label=label, **look, **line)
            few = (bins.count > 0) & ~solid
            sparse.append((bins.confidence[few], bins.gap[few], look, not solid.any()))
    axes.update_datalim([(0.5, -0.05), (0.5, 0.05)])
    for confidence, gap, look, alone in sparse:
        limits = axes.dataLim.frozen()
        axes.plot(confidence, gap, linestyle="none", alpha=0.3, **look)
        if not alone:
            axes.dataLim.set(limits)
    axes.set_xlim(0, 1.02)
    axes.margins(y=0.15)
    style.in_percent(axes.xaxis, axes.yaxis)


def _label_gaps(axes: Axes) -> None:
    axes.set_ylabel(_GAP)
    axes.text(0.02, 0.98, "underconfident", transform=axes.transAxes, va="top", color=style.GREY)
    axes.text(0.02, 0.02, "overconfident", transform=axes.transAxes, color=style.GREY)


def _counts(entry: Entry, severity: int, view: str) -> np.ndarray:
    """Returns the bins' counts per seed and member, so that all lines are comparable."""
    count = entry.bins(severity, view).count
    return count * entry.bins(severity, "ensemble").count.sum() / len(entry.runs) / count.sum()


def _look(look: style.Look, view: str) -> style.Look:
    return look if view == "ensemble" else look | {"markerfacecolor": "white"}


def _add_legend(figure: Figure, entries: Sequence[Entry], looks: Looks) -> None:
    methods = {entry.label: looks[entry.label] for entry in entries if len(entries) > 1}
    style.add_legend(figure, methods | style.view_keys())
