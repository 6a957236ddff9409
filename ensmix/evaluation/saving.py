"""Saves scores into a run's folder, with the report that shows them."""

from collections.abc import Mapping
from typing import Any

from ensmix.core.dataset import Dataset
from ensmix.evaluation.scoring import Scores, tested_rows
from ensmix.metrics.safeguards import Safeguards
from ensmix.runs.folder import RunFolder, model_files, splits_file
from ensmix.runs.run import ScoredRun
from ensmix.runtime.processes import on_lead
from ensmix.stored.names import REPORT, RESULTS
from ensmix.stored.record import RunRecord


def save_scores(
    folder: RunFolder,
    record: RunRecord,
    scores: Scores,
    dataset: Dataset,
    predictor_state: Mapping[str, Any] | None = None,
) -> None:
    """Writes all of the files or none. `results.json` goes last, and marks the folder as finished.

    A file that `scores` lacks stays as it is. So do the config, the splits and the predictor's
    state, unless that state is given.
    """

    def read_file(name: str) -> Mapping[str, Any]:
        return scores.files.get(name) or folder.read_required(name)

    history = (folder.evaluated_run or folder).read_history()
    report = render_report(ScoredRun(record, scores.results, history, read_file), dataset)
    model = {}
    if predictor_state is not None:
        model = model_files(record, predictor_state) | splits_file(dataset)
    folder.write({**model, **scores.files, REPORT: report, RESULTS: scores.results})


@on_lead
def render_report(run: ScoredRun, dataset: Dataset | None) -> str:
    """Renders a run's report. Without `dataset`, the report shows none of its images."""
    from ensmix.report.run_page import run_page  # Matplotlib would delay the first step.

    if dataset is None:
        return run_page(run)
    rows = tested_rows(dataset, Safeguards.from_results(run.results))
    return run_page(run, dataset, dataset.splits["test"].take(rows).inputs)
