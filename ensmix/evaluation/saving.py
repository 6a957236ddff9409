"""Saves scores into a run's folder, with the report that shows them."""

from collections.abc import Mapping
from typing import Any

from ensmix.core.dataset import Dataset
from ensmix.evaluation.scoring import Scores, tested_rows
from ensmix.metrics.safeguards import Safeguards
from ensmix.runs.folder import RunFolder, data_files, model_files
from ensmix.runs.run import ScoredRun
from ensmix.runtime.processes import on_lead
from ensmix.stored.names import REPORT, RESULTS, REVIEW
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
    pages = render_pages(ScoredRun(record, scores.results, history, read_file), dataset)
    model = {}
    if predictor_state is not None:
        model = model_files(record, predictor_state) | data_files(dataset)
    folder.write({**model, **scores.files, **pages, RESULTS: scores.results})


@on_lead
def render_pages(run: ScoredRun, dataset: Dataset | None) -> dict[str, str]:
    """Renders a run's report and, if it makes promises, the review that shows the `dataset`."""
    from ensmix.report.review import review_page  # Matplotlib would delay the first step.
    from ensmix.report.run_page import run_page

    pages, safeguards = {REPORT: run_page(run)}, Safeguards.from_results(run.results)
    if dataset is not None and safeguards is not None:
        tested = dataset.splits["test"].take(tested_rows(dataset, safeguards))
        pages[REVIEW] = review_page(run, dataset, tested.inputs)
    return pages
