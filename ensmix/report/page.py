"""`report.html`: one page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np
from flax.traverse_util import flatten_dict
from matplotlib.figure import Figure

from ensmix.metrics import LabelledPredictions
from ensmix.report import plots, table
from ensmix.runtime.record import RunRecord

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ensmix.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render_page(
    record: RunRecord,
    results: Mapping[str, Mapping[str, Any]],
    test: LabelledPredictions,
    history: Sequence[Mapping[str, Any]],
) -> str:
    config, class_names = record.config, record.dataset.class_names
    with plots.styled():
        reliability = _embedded(plots.reliability(test))
        curves = _embedded(plots.curves(history))
        grids = {
            name: _embedded(plots.by_member_and_class(values, class_names, name.partition("/")[2]))
            for name, values in _per_class_series(history, len(class_names)).items()
        }
    return _TEMPLATES.get_template("page.html").render(
        config=config,
        counts=record.dataset.counts,
        results=results,
        headings=table.HEADINGS,
        cells=table.cells,
        reliability=reliability,
        curves=curves,
        grids=grids,
        settings=flatten_dict({k: v for k, v in config.items() if k != "paper"}, sep="."),
    )


def _per_class_series(history: Sequence[Mapping[str, Any]], classes: int) -> dict[str, np.ndarray]:
    """What augmentations logged for each member and class, as `[epochs, K, C]`."""
    series = {key: np.array([r["augment"][key] for r in history]) for key in history[0]["augment"]}
    return {key: v for key, v in series.items() if v.ndim == 3 and v.shape[2] == classes}


def _embedded(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(plots.as_svg(figure)).decode()}"
