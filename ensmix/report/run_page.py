"""A run's `report.html`."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.metrics.predictions import VIEWS
from ensmix.report import columns as c
from ensmix.report import html, tabulate
from ensmix.report.entry import Entry, series_of
from ensmix.report.plots import diagnostics, reliability, style
from ensmix.report.sheet import Column, Sheet
from ensmix.report.tabulate import ood_sheet
from ensmix.report.trust import Evidence, trust_content
from ensmix.runs.run import ScoredRun
from ensmix.stored.record import flatten
from ensmix.stored.results import names_of_tests


def run_page(run: ScoredRun) -> str:
    """Renders a page that can be sent to anyone. With promises, it opens with the trust report."""
    run = run.anonymous()
    config, data, test = run.experiment.to_dict(), run.data, run.results["test"]
    entries, looks = [Entry("run", [run])], style.looks_of(["run"])
    with style.styled():
        plots = {
            "reliability": _plot_source(reliability.reliability(entries, looks)),
        }
        if run.history:
            plots["curves"] = _plot_source(diagnostics.curves(run.history))
        if run.shift is not None:
            plots["shift"] = _plot_source(diagnostics.by_severity(entries, looks))
        if run.maps:
            plots["plane"] = _plot_source(diagnostics.maps({"": run.maps}, "near", "uncertainty"))
        grids = {
            name: _plot_source(diagnostics.over_epochs(series, name.partition("/")[2]))
            for name, series in series_of(run).items()
        }
    results: Mapping[str, Any] = run.results
    kinds = ("classes", "class", data.class_names), ("groups", "group", data.group_names)
    subsets = [
        tabulate.subsets(results[test_set][key], kind, names, test_set)
        for test_set in names_of_tests(results)
        for key, kind, names in kinds
        if key in results[test_set]
    ]
    return html.page(
        "run.html",
        trust="safeguards" in run.results and trust_content(_evidence(run)),
        config=config,
        counts=data.counts,
        results=run.results,
        summary=_summary_sheet(run),
        errors=_errors_sheet(test),
        subsets=subsets,
        probe=tabulate.probe_sheet(run.results) if "probe" in run.results else None,
        ood=ood_sheet([("", [run.results])]),
        corruptions=_corruptions_sheet(run.shift) if run.shift else None,
        shift_notes=tabulate.shift_notes([run.results]),
        plots=plots,
        grids=grids,
        settings=flatten({key: value for key, value in config.items() if key != "paper"}),
    )


def _evidence(run: ScoredRun) -> Evidence:
    return Evidence(
        predictions=run.predictions("test"),
        results=run.results,
        class_names=run.class_names,
        group_names=run.data.group_names,
        shift=run.shift,
        damaged=run.predictions("damaged") if "damage" in run.results else None,
    )


def _summary_sheet(run: ScoredRun) -> Sheet:
    experiment, results = run.experiment, dict[str, Any](run.results)
    rows = [{"row": f"test, {view}"} | tabulate.figures_of(results, view) for view in VIEWS]
    for name in [*names_of_tests(results)[1:], *({"validation"} & results.keys())]:
        rows += [{"row": f"{name}, {v}"} | tabulate.set_figures(results[name], v) for v in VIEWS]
    if "ensemble" in experiment.paper:
        scale = "" if experiment.scale == "paper" else ", at another scale"
        rows.append({"row": f"the paper's ensemble{scale}"} | experiment.paper["ensemble"])
    columns = (
        *(Column("row", "", ""), c.ACCURACY, c.NLL, c.ECE, c.ECE_INTERVAL),
        *(c.ECE_FLOOR, c.CORRUPTED_ACCURACY, c.CORRUPTED_ECE, *c.WORST_GROUP),
    )
    notes = (
        '"Individual" pools the members\' own predictions.',
        f"{tabulate.ONE_SEED_NOTE} {tabulate.FLOOR_NOTE}",
    )
    return Sheet("Results", columns, rows, (*notes, *tabulate.missing_note(results)))


def _errors_sheet(test: Mapping[str, Any]) -> Sheet:
    rows = [{"view": view} | test[view] for view in VIEWS]
    columns = (Column("view", "test", ""), c.BRIER, c.GAP, *c.ERRORS, c.AURC)
    return Sheet("Other measures", columns, rows, tabulate.describe_diversity(test))


def _corruptions_sheet(shift: Mapping[str, Any]) -> Sheet:
    rows: dict[str, dict[str, Any]] = {name: {"name": name} for name in CORRUPTIONS}
    for one in shift["sets"]:
        rows[one["corruption"]][str(one["severity"])] = one["ensemble"]["accuracy"]
    columns = [Column(str(severity), f"severity {severity}", ".1%") for severity in SEVERITIES]
    title = "Accuracy under each corruption"
    return Sheet(title, [Column("name", "corruption", ""), *columns], list(rows.values()))


def _plot_source(figure: Figure) -> str:
    return html.embedded(style.render(figure, "svg"))
