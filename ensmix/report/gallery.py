"""Which plots a set of rows gets."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from ensmix.report.outcome import Entry
from ensmix.report.plots import gate, measures, reliability, style
from ensmix.tables import Overlay

_MOST_IN_AN_OVERLAY = 4
_HOW_TO_READ = (
    "A calibrated model lies on the zero line. A faint mark is a bin of fewer than "
    f"{reliability.FEWEST_IN_A_SOLID_BIN} examples."
)


@dataclasses.dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure


def gallery(entries: Sequence[Entry], overlays: Sequence[Overlay] = ()) -> Iterator[Plot]:
    """Each data set gets its own. Given `overlays`, the captions cite the calibration paper."""
    finished = [entry for entry in entries if entry.outcomes]
    looks = style.looks_of(dict.fromkeys(entry.label for entry in entries))
    for data in dict.fromkeys(entry.data for entry in finished):
        rows = [entry for entry in finished if entry.data == data]
        for name, title, caption, in_paper, figure in _plots(rows, overlays, looks):
            cited = f" After the paper's {in_paper}." if overlays and in_paper else ""
            file = re.sub(r"[^\w.]+", "-", f"{data}-{name}").strip("-.").lower()
            yield Plot(file, f"{data}: {title}", caption + cited, figure)


def _plots(
    rows: Sequence[Entry], overlays: Sequence[Overlay], looks: style.Looks
) -> Iterator[tuple[str, str, str, str, Figure]]:
    for number, (overlay, chosen) in enumerate(_overlaid(rows, overlays), 1):
        figure = reliability.reliability(chosen, looks)
        yield f"reliability-{number}", "reliability", _HOW_TO_READ, overlay.clean, figure
        if shifted := [entry for entry in chosen if entry.has_shift]:
            figure = reliability.reliability_under_shift(shifted, looks)
            name, caption = f"reliability-{number}-shift", "Each panel pools 15 corruptions."
            yield name, "reliability under shift", caption, overlay.shifted, figure

    if shifted := [entry for entry in rows if entry.has_shift]:
        caption = "The ensemble's mean over the 15 corruptions of each severity."
        figure = measures.by_severity(shifted, looks)
        yield "severity", "accuracy and ECE by severity", caption, "Figure 5", figure
    figure = measures.calibration_errors(rows, looks)
    yield "errors", "four calibration errors", "On the test split.", "Figure 6", figure

    for entry in rows:
        for key in (key for key in entry.outcomes[0].series if key.endswith("gate")):
            figure = gate.at_the_end([outcome.series[key] for outcome in entry.outcomes])
            title, caption = f"the gate of {entry.label}", "Dark is mixed, and pale is not."
            yield f"{key.partition('/')[2]}-{entry.label}", title, caption, "Figure 7", figure


def _overlaid(
    rows: Sequence[Entry], overlays: Sequence[Overlay]
) -> Iterator[tuple[Overlay, Sequence[Entry]]]:
    """The table's own overlays, then the rows that none of them shows, a few at a time."""
    shown: set[str] = set()
    for overlay in overlays:
        chosen = [entry for entry in rows if entry.label in overlay.labels]
        if labels := {entry.label for entry in chosen} - shown:
            shown |= labels
            yield overlay, chosen
    others = [entry for entry in rows if entry.label not in shown]
    for start in range(0, len(others), _MOST_IN_AN_OVERLAY):
        yield Overlay(()), others[start : start + _MOST_IN_AN_OVERLAY]
