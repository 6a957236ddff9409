"""One look for all plots.

The colours are Okabe and Ito's, which the colour-blind can tell apart. No meaning rests on colour
alone: each method has its own marker, and each view its own line.
"""

import io
import itertools
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

Look = dict[str, Any]
Looks = dict[str, Look]

WIDTH = 9.5
GREY = "#555555"
LINES: Looks = {"ensemble": {"linestyle": "-"}, "individual": {"linestyle": "--", "linewidth": 1}}

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^DvPX<>"
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "font.size": 10,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "svg.hashsalt": "ensmix",
    "text.parse_math": False,  # A class may be called "$5 note".
}


def styled() -> Any:
    """The context in which to make and save figures. It leaves the caller's own style alone."""
    return matplotlib.rc_context(_STYLE)


def looks_of(labels: Iterable[str]) -> Looks:
    pairs = zip(labels, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS), strict=False)
    return {label: {"color": colour, "marker": marker} for label, colour, marker in pairs}


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def add_legend(figure: Figure, looks: Looks) -> None:
    """Above the panels, in as many columns as its longest label allows."""
    handles = [Line2D([], [], **look) for look in looks.values()]
    columns = max(1, min(len(looks), 110 // (max(map(len, looks)) + 7)))
    figure.legend(handles, list(looks), loc="outside upper center", ncols=columns)


def view_keys() -> Looks:
    """Legend entries that tell the ensemble's lines from its members'."""
    return {view: line | {"color": GREY} for view, line in LINES.items()}


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 6) + 0:g}%"))


def rendered(figure: Figure, extension: str) -> bytes:
    """As "svg" or "png"."""
    content = io.BytesIO()
    undated = {"Date": None} if extension == "svg" else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Tables have the name in full.
        figure.savefig(content, format=extension, dpi=200, metadata=undated)
    return content.getvalue()
