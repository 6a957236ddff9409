"""Which plots a set of rows gets."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from ensmix.report.entry import series_of
from ensmix.report.plots import diagnostics, reliability, style
from ensmix.studies import plots
from ensmix.studies.plots import calibration_errors, gate_shares, risk_and_coverage
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.table import Overlay, Presentation, Table
from ensmix.studies.tabulate import by_group

_MOST_IN_AN_OVERLAY, _MOST_GROUPS = 4, 25
_HOW_TO_READ = (
    "A calibrated model lies on the zero line. A faint mark is a bin of fewer than "
    f"{reliability.FEWEST_IN_A_SOLID_BIN} examples."
)
_UNCERTAINTY = "One minus the top probability, counting an extra class among the outputs."
_MAPS = {
    ("near", "uncertainty"): ("uncertainty near the data", _UNCERTAINTY, "Figures 1 and 2"),
    ("far", "uncertainty"): ("uncertainty far from the data", _UNCERTAINTY, "Figure 3"),
    ("near", "disagreement"): ("disagreement", "The share of pairs of members.", "Figure 2"),
}


@dataclasses.dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    """Draws in the current style, so that one plot can be drawn at several widths."""
    in_paper: str = ""


def gallery(entries: Sequence[RowRuns], table: Table, presentation: Presentation) -> Iterator[Plot]:
    """Yields the plots of each data set. For a paper's table, the captions cite its figures."""
    finished = [entry for entry in entries if entry.runs]
    looks = style.looks_of(dict.fromkeys(entry.label for entry in entries))
    overlays = [
        dataclasses.replace(overlay, labels=tuple(map(presentation.shown, overlay.labels)))
        for overlay in table.overlays
    ]
    view_paper = bool(table.rows) and table.layout.startswith("probe")  # A comparison has no rows.
    taken: list[str] = []
    for data in dict.fromkeys(entry.data for entry in finished):
        rows = [entry for entry in finished if entry.data == data]
        plots = itertools.chain(
            _sweep_plots(rows, table.swept, presentation),
            () if view_paper else _calibration_plots(rows, overlays, looks),
            [_risk_plot(rows, looks)],
            _group_plots(rows, looks),
            _probe_plots([entry for entry in rows if entry.is_probed], looks),
        )
        for plot in plots:
            # LaTeX takes a file's name best in plain letters, which two labels may share.
            name = re.sub(r"[^a-z0-9_]+", "-", f"{data}-{plot.name}".lower()).strip("-")[:100]
            taken.append(name)
            cites = plot.in_paper and (overlays or view_paper)
            yield dataclasses.replace(
                plot,
                name=name if taken.count(name) == 1 else f"{name}--{taken.count(name)}",
                title=f"{data}: {plot.title}",
                caption=plot.caption + (f" After the paper's {plot.in_paper}." if cites else ""),
            )


def _sweep_plots(
    rows: Sequence[RowRuns], keys: Sequence[str], presentation: Presentation
) -> Iterator[Plot]:
    caption = (
        "On the test split, unless a title names another. A bar or a band is the standard "
        "deviation over seeds."
    )
    for key in (key for key in keys if any(key in entry.keys for entry in rows)):
        figure = partial(plots.against_key, rows, key, presentation)
        yield Plot(f"sweep-{key}", f"against {presentation.shown(key)}", caption, figure)


def _risk_plot(rows: Sequence[RowRuns], looks: style.Looks) -> Plot:
    caption = (
        "The error rate among the most confident test examples. The AURC is the area under it. "
        "A line is the mean over seeds, and its band spans them."
    )
    figure = partial(risk_and_coverage, rows, looks)
    return Plot("risk-coverage", "risk and coverage", caption, figure)


def _group_plots(rows: Sequence[RowRuns], looks: style.Looks) -> Iterator[Plot]:
    """Of very many groups, it shows those in which some method is least accurate."""
    every = by_group(rows).rows
    for test_set in dict.fromkeys(row["set"] for row in every):
        own = [row for row in every if row["set"] == test_set]
        worst = [*dict.fromkeys(row["name"] for row in sorted(own, key=lambda r: r["accuracy"]))]
        caption = "A bar is the standard deviation over seeds. A small group's ECE is mostly noise."
        caption += f" These are the {_MOST_GROUPS} least accurate." * (len(worst) > _MOST_GROUPS)
        shown = [row for row in own if row["name"] in worst[:_MOST_GROUPS]]
        figure = partial(plots.by_group, shown, looks)
        yield Plot(f"groups-{test_set}", f"each group of {test_set}", caption, figure)


def _calibration_plots(
    rows: Sequence[RowRuns], overlays: Sequence[Overlay], looks: style.Looks
) -> Iterator[Plot]:
    for number, (overlay, chosen) in enumerate(_group_overlays(rows, overlays), 1):
        name, figure = f"reliability-{number}", partial(reliability.reliability, chosen, looks)
        yield Plot(name, "reliability", _HOW_TO_READ, figure, overlay.clean)
        if shifted := [entry for entry in chosen if entry.has_shift]:
            figure = partial(reliability.reliability_under_shift, shifted, looks)
            caption = "Each panel pools 15 corruptions."
            yield Plot(f"{name}-shift", "reliability under shift", caption, figure, overlay.shifted)

    if shifted := [entry for entry in rows if entry.has_shift]:
        caption = (
            "A box spans the middle half of the 15 corruptions, and its whiskers span them all. "
            "Each is the ensemble's mean over seeds. The line joins the means."
        )
        figure = partial(diagnostics.by_severity, shifted, looks)
        yield Plot("severity", "accuracy and ECE by severity", caption, figure, "Figure 5")
    figure = partial(calibration_errors, rows, looks)
    caption = "On the test split. A black line is the standard deviation over seeds, if several."
    yield Plot("errors", "four calibration errors", caption, figure, "Figure 6")

    for entry in rows:
        for key in (key for key in series_of(entry.runs[0]) if key.endswith("gate")):
            figure = partial(gate_shares, [series_of(run)[key] for run in entry.runs])
            name, title = f"{key.partition('/')[2]}-{entry.label}", f"the gate of {entry.label}"
            yield Plot(name, title, "Dark is mixed, and pale is not.", figure, "Figure 7")


def _probe_plots(rows: Sequence[RowRuns], looks: style.Looks) -> Iterator[Plot]:
    for (reach, quantity), (title, caption, in_paper) in _MAPS.items():
        first_seeds = {entry.label: entry.runs[0].maps for entry in rows}
        if panels := {k: maps for k, maps in first_seeds.items() if f"{reach}_{quantity}" in maps}:
            figure = partial(diagnostics.maps, panels, reach, quantity)
            yield Plot(f"{quantity}-{reach}", title, f"{caption} One seed.", figure, in_paper)
    if any("agreement" in entry.runs[0].results["probe"]["test"] for entry in rows):
        caption = "The cross-entropy on mixed pairs of test examples, for the members' plain mean."
        figure = partial(plots.by_size, rows, looks)
        yield Plot(
            "mixup-loss-by-size", "mixup loss as members are added", caption, figure, "Figure 1"
        )
    if len(rows) > 1:
        figure, caption = partial(plots.against_metrics, rows, looks), "A mark for each seed."
        yield Plot("mixup-loss", "mixup loss against other metrics", caption, figure, "Figure 4")


def _group_overlays(
    rows: Sequence[RowRuns], overlays: Sequence[Overlay]
) -> Iterator[tuple[Overlay, Sequence[RowRuns]]]:
    """Yields the table's own overlays, then the rows that none of them shows, a few at a time."""
    shown: set[str] = set()
    for overlay in overlays:
        chosen = [entry for entry in rows if entry.label in overlay.labels]
        if labels := {entry.label for entry in chosen} - shown:
            shown |= labels
            yield overlay, chosen
    others = [entry for entry in rows if entry.label not in shown]
    for start in range(0, len(others), _MOST_IN_AN_OVERLAY):
        yield Overlay(()), others[start : start + _MOST_IN_AN_OVERLAY]
