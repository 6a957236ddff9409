"""One look for all plots.

The colours are Okabe and Ito's, which the colour-blind can tell apart. No meaning rests on colour
alone: each method has its own marker, and each view its own line.
"""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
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
    "figure.figsize": (WIDTH, 1),
    "font.size": 10,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "svg.hashsalt": "ensmix",
    "text.parse_math": False,  # A class may be called "$5 note".
}
_PRINT: dict[Any, Any] = {
    "font.size": 8,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.2,
    "pdf.fonttype": 42,  # Many publishers refuse Type 3 fonts.
}
_LETTER, _LINE = 0.08, 0.21  # A letter's width and a line's height on screen, in inches.


def styled() -> Any:
    """Returns the context in which to make and save figures. It restores the caller's style."""
    return matplotlib.rc_context(_STYLE)


def in_print(inches: float) -> Any:
    """Returns a context like `styled`, for figures that are to be printed `inches` wide."""
    return matplotlib.rc_context(_STYLE | _PRINT | {"figure.figsize": (inches, 1)})


def figure_width() -> float:
    """Returns the figure's width. All lengths here are in inches at the screen's font size."""
    return matplotlib.rcParams["figure.figsize"][0] / _scale()


def _scale() -> float:
    return matplotlib.rcParams["font.size"] / _STYLE["font.size"]


def looks_of(labels: Iterable[str]) -> Looks:
    pairs = zip(labels, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS), strict=False)
    return {label: {"color": colour, "marker": marker} for label, colour, marker in pairs}


def new_figure(height: float) -> Figure:
    return Figure(figsize=(figure_width() * _scale(), height * _scale()), layout="constrained")


def panels(
    count: int, least_width: float, height: float, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """Lays out as many panels side by side as fit, and the rest below. Narrow ones are shorter."""
    rows = -(-count // max(1, int(figure_width() // least_width)))
    columns = -(-count // rows)
    figure = new_figure(0.6 + rows * min(height, max(2, 0.55 * figure_width())))
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for spare in grid.flat[count:]:
        spare.set_axis_off()
    return figure, list(grid.flat[:count])


def label_below(panels: Iterable[Axes], text: str) -> None:
    """Labels a shared x axis, under only the lowest panels."""
    for axes in panels:
        if (place := axes.get_subplotspec()) and place.is_last_row():
            axes.set_xlabel(text)


def wrap(text: str, width: float) -> str:
    return textwrap.fill(text, max(8, int(width / _LETTER)))


def add_legend(figure: Figure, looks: Looks) -> None:
    """Adds a legend above the panels, in as many columns as fit. The figure grows to hold it."""
    handles = [Line2D([], [], **look) for look in looks.values()]
    labels = [wrap(label, figure_width() - 0.7) for label in looks]
    widest = _LETTER * max(map(len, labels)) + 0.5
    rows = -(-len(labels) // max(1, int(figure_width() // widest)))
    figure.legend(handles, labels, loc="outside upper center", ncols=-(-len(labels) // rows))
    further_lines = rows - 1 + "".join(labels).count("\n")
    figure.set_figheight(figure.get_figheight() + further_lines * _LINE * _scale())


def view_keys() -> Looks:
    """Returns legend entries that tell the ensemble's lines from its members'."""
    return {view: line | {"color": GREY} for view, line in LINES.items()}


def add_grid(axes: Axes) -> None:
    axes.grid(axis="y", color="#e5e5e5")
    axes.set_axisbelow(True)


def in_percent(*axes: Axis) -> None:
    def shown(value: float, _: int) -> str:
        return FuncFormatter.fix_minus(f"{round(100 * value, 6) + 0:g}%")

    for axis in axes:
        axis.set_major_formatter(FuncFormatter(shown))


def render(figure: Figure, extension: str) -> bytes:
    """Renders a figure as "svg", "png" or "pdf"."""
    content = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(extension)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Tables have the name in full.
        figure.savefig(content, format=extension, dpi=200, metadata=undated)
    return content.getvalue()
