"""Maps of a model's behaviour on points in the plane."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ensmix.report.plots import style

_POINTS = ({"color": "#0072B2", "marker": "o"}, {"color": "#E69F00", "marker": "^"})
_COLUMNS = 3


def maps(panels: Mapping[str, Mapping[str, np.ndarray]], reach: str, quantity: str) -> Figure:
    """A panel for each method, all on one scale, with the training points on top."""
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    figure = style.new_figure(0.2 + 2.9 * rows)
    figure.set_figwidth(style.WIDTH * (columns + 0.4) / (_COLUMNS + 0.4))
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
            axes.scatter(*points.T, s=7 if reach == "near" else 1, linewidths=0, **look)
        axes.set_title(label)
        axes.spines[:].set_visible(True)
    for axes in grid.flat[len(panels) :]:
        axes.set_axis_off()
    style.in_percent(figure.colorbar(image, ax=grid, label=quantity, aspect=15 * rows).ax.yaxis)
    return figure
