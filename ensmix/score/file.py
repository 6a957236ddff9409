"""Scores a file of predictions, and writes its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ensmix.core.errors import InputError
from ensmix.io.console import log_notes
from ensmix.io.own_file import OwnFile, own_page
from ensmix.io.paths import PathLike
from ensmix.metrics.calibration import ECE_BINS
from ensmix.metrics.checks import check_bins
from ensmix.metrics.figures import summarise, summarise_top
from ensmix.score.arrays import SavedPredictions, TopOnly, read_npz
from ensmix.score.csv_file import read_csv

_TITLE = "Saved predictions"


def score_file(
    file: PathLike,
    *,
    logits: bool = False,
    report: PathLike | None = None,
    label_column: str | None = None,
    class_columns: Sequence[str] | str = (),
    bins: int = ECE_BINS,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Returns what a run's `results.json` has under "test", and logs how the file was read.

    Args:
        file: An `.npz` with `labels` and either `probs` or `logits`; or a CSV with a `label`
            column and a column for each class. docs/photo_reference.md has the other forms.
        logits: Whether the CSV's columns are logits. That is never guessed.
        report: An `.html` file to write a report into.
        label_column: The heading of the true labels, if that is in doubt.
        class_columns: The headings of the classes, or patterns such as "prob_*", if in doubt.
        bins: How many bins the ECE has.
        encoding: The CSV's encoding, such as "cp1252"; by default UTF-8.
    """
    check_bins(bins)
    path, page = Path(file).expanduser(), None if report is None else _check_report_path(report)
    if isinstance(class_columns, str):
        class_columns = [name.strip() for name in class_columns.split(",") if name.strip()]
    try:
        saved = _read(path, logits, label_column, class_columns, encoding)
        log_notes(saved.notes)
        found = saved.predictions
        summary = (
            summarise_top(*found, bins) if isinstance(found, TopOnly) else summarise(found, bins)
        )
        if page is not None:
            page.write_text(_report(saved, summary))
    except MemoryError:
        raise InputError(
            f"The memory ran out while scoring {path}. Free some, or score fewer rows at a time."
        ) from None
    return summary


def _read(
    path: Path, logits: bool, label: str | None, classes: Sequence[str], encoding: str | None
) -> SavedPredictions:
    if path.suffix.lower() not in (".npz", ".npy"):
        return read_csv(path, logits, label, classes, encoding)
    if classes:
        raise InputError(f"{path} has no columns. Leave out `class_columns`.")
    return read_npz(path, logits, label)


def _check_report_path(report: PathLike) -> OwnFile:
    if Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report would be {report}. Give a name that ends in .html.")
    (page := own_page(Path(report), _TITLE, "`report`")).check()
    return page


def _report(saved: SavedPredictions, summary: dict[str, Any]) -> str:
    from ensmix.report.trust import Evidence, trust_page  # Matplotlib is slow to import.

    found, names = saved.predictions, saved.class_names
    evidence = Evidence(
        predictions=found.padded(len(names)) if isinstance(found, TopOnly) else found,
        results={"test": summary},
        class_names=names,
        group_names=saved.group_names,
        notes=saved.notes,
    )
    return trust_page(_TITLE, evidence)
