import base64
import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from ensmix import Run
from ensmix.metrics import LabelledPredictions, calibration
from ensmix.report.entry import Entry, Series
from ensmix.report.plots import reliability, style
from ensmix.report.run_page import run_page
from ensmix.studies.plots import gate_shares
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.tabulate import by_class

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


@pytest.fixture
def run(tiny_run):
    """One of its own, whose attributes a test may change."""
    return Run(tiny_run.workdir)


@pytest.mark.draws
def test_names_stay_text_and_validation_is_optional(run):
    data = dataclasses.replace(run.data, class_names=(r"$\nonsense$<b>x",) * 10)
    config = run.record.config | {"name": "<b>x"}
    run.record = dataclasses.replace(run.record, config=config, dataset=data)
    run.history = run.history[:1]
    del run.history[0]["validation"], run.results["validation"]
    page = run_page(run)
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page


def test_the_reliability_plot_shows_accuracy_minus_confidence_and_counts_for_one_seed(run):
    run.test_bins = {
        name: calibration.by_confidence(*view) for name, view in TWO_BINS.views().items()
    }
    entry = Entry("a", [run] * 3)
    gaps, counts = reliability.reliability([entry], style.looks_of("a")).axes
    ensemble = next(line for line in gaps.lines if line.get_label() == "a, ensemble")
    assert ensemble.get_xydata() == pytest.approx(np.array([[0.7, 0.3], [0.9, -0.4]]))
    assert np.nansum(counts.lines[0].get_ydata()) == 40


def test_the_gate_plot_shows_the_share_of_seeds_and_of_epochs():
    by_seed = [[[[1, 0]], [[1, 1]]], [[[0, 0]], [[1, 0]]]]
    seeds = [Series(values=0.2 * np.array(v), kind="class", names="ab") for v in by_seed]
    last, overall, _ = gate_shares(seeds).axes
    assert last.collections[0].get_array().tolist() == [[1, 0.5]]
    assert overall.collections[0].get_array().tolist() == [[0.75, 0.25]]


def test_each_class_stands_beside_the_papers_value(run, tiny_run):
    accuracies = [n / 10 for n in range(10)]
    paper = dataclasses.replace(run.experiment, paper={"class_accuracy": accuracies})
    row = by_class([RowRuns("a", [run], paper)], "").rows[3]
    saved = np.load(tiny_run.workdir / "predictions/test.npz")
    expected = np.mean(saved["probs"][saved["labels"] == 3].argmax(axis=1) == 3)
    assert (row["name"], row["paper_accuracy"], row["accuracy"]) == ("3", 0.3, expected)
