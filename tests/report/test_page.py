import base64
import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from ensmix.metrics import LabelledPredictions
from ensmix.report import plots
from ensmix.report.page import render_page
from ensmix.workdir import folder_for, read_record

TWO_BINS = LabelledPredictions(
    probs=np.repeat([[0.7, 0.3], [0.9, 0.1]], 20, axis=0),
    member_probs=np.repeat([[[0.7, 0.3]], [[0.9, 0.1]]], 20, axis=0),
    labels=np.repeat([0, 0, 0, 1], 10),
)


def test_the_page_stands_alone_with_its_figures_and_three_plots(tiny_run):
    page = (tiny_run.workdir / "report.html").read_text()
    assert f"{tiny_run.results['test']['ensemble']['ece']:.2%}" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 3
    for source in sources:
        svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(svg).tag.endswith("svg")


def test_names_stay_text_and_validation_is_optional(tiny_run):
    record = read_record(folder_for(tiny_run.config, tiny_run.workdir))
    record = dataclasses.replace(
        record,
        config=record.config | {"name": "<b>x"},
        dataset=dataclasses.replace(record.dataset, class_names=(r"$\nonsense$",) * 10),
    )
    history = [{k: v for k, v in r.items() if k != "validation"} for r in tiny_run.history[:1]]
    page = render_page(record, {"test": tiny_run.results["test"]}, TWO_BINS, history)
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page


def test_the_reliability_plot_shows_accuracy_minus_confidence():
    lines = plots.reliability(TWO_BINS).axes[0].lines
    ensemble = next(line for line in lines if line.get_label() == "ensemble")
    assert ensemble.get_xydata() == pytest.approx(np.array([[0.7, 0.3], [0.9, -0.4]]))
