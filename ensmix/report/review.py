"""A run's `review.html`: the pictures, file names and notes that its report must not hold."""

import numpy as np

from ensmix.core.dataset import Dataset, LazyImages
from ensmix.metrics.audit import Suspect
from ensmix.report import audit, html
from ensmix.report.html import Section
from ensmix.runs.run import ScoredRun
from ensmix.stored.names import AUDIT


def review_page(run: ScoredRun, dataset: Dataset, tested: np.ndarray | LazyImages) -> str:
    mistakes = audit.confident_mistakes(run.predictions("test"), run.class_names, tested)
    advice = "Look at these first: some may be wrong labels."
    sections = [Section("Its most confident mistakes", advice, mistakes)]
    said = ["This page shows your images and their names. To share the results, send report.html."]
    said += run.data.notes
    if "audit" in run.results:
        suspects = [Suspect(**one) for one in run.read_file(AUDIT)["suspects"]]
        sections += audit.sections(suspects, dataset)
        said += audit.summary(run.results["audit"])
    pairs = zip(run.anonymous().data.group_names, run.data.group_names, strict=True)
    if renamed := [f"{number} is {name}" for number, name in pairs if number != name]:
        said.append(f"In the report, {', '.join(renamed)}.")
    return html.thumbnail_page(f"Review of {run.experiment.name}", said, sections)
