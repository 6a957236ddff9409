"""From results to sheets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ensmix.metrics.predictions import VIEWS
from ensmix.report import columns as c
from ensmix.report.seeds import mean_and_spread
from ensmix.report.sheet import Column, Sheet

if TYPE_CHECKING:
    from ensmix.report.entry import Entry

Results = Mapping[str, Any]

_WHY_MISSING = (
    "because the published corruptions could not be downloaded. Once `ensmix download` has fetched "
    "them, repeating `ensmix train`, `evaluate` or `reproduce` adds the figures without training."
)
_OF_A_SUBSET = (
    *(Column("individual_accuracy", "members' accuracy"), c.GAP),
    *(c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR),
)


def one_run(results: Results) -> Sheet:
    """The test figures of a run."""
    first = Column("view", f"{results['test']['count']:,} test examples", "")
    columns = (
        *(first, c.ACCURACY, c.NLL, c.BRIER, c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR, c.GAP),
        *(c.AURC, c.CORRUPTED_ACCURACY, c.CORRUPTED_ECE),
    )
    rows = [{"view": view} | figures_of(results, view) for view in VIEWS]
    notes = [*shift_notes([results]), *missing_note(results), *on_diversity(results["test"])]
    return Sheet("Results", columns, rows, notes)


def every_measure(summary: Mapping[str, Any]) -> Sheet:
    """One split's figures, a row each, with their intervals."""
    ensemble, members, best = summary["ensemble"], summary["individual"], summary.get("temperature")
    rows = [
        {"name": column.heading, "spec": column.spec}
        | {f"value{end}": ensemble[column.key + end] for end in ("", "_low", "_high")}
        | ({} if members == ensemble else {"members": members[column.key]})
        for column in (c.ACCURACY, c.NLL, c.BRIER, c.GAP, c.ECE, *c.ERRORS, c.AURC)
        if column.key in ensemble
    ]
    columns = (
        *(Column("name", f"{summary['count']:,} examples", ""), Column("value", "value")),
        *(Column("value", "95% interval", is_range=True), Column("members", "its members")),
    )
    notes = [
        f"By chance, a calibrated model would show an ECE of {ensemble['ece_floor']:.2%} here."
    ]
    if best:
        notes.append(
            f"The best temperature for these examples is {best['best']:.4f}. With it, the NLL is "
            f"{best['nll']:.3f} and the ECE {best['ece']:.2%}."
        )
    return Sheet("Every measure", columns, rows, (*notes, *on_diversity(summary)))


def on_diversity(summary: Mapping[str, Any]) -> list[str]:
    """How one split's members differ, if it has several."""
    if (found := summary.get("diversity")) is None:
        return []
    measured = (
        f"Two members disagree on {found['disagreement']:.1%} of the examples; their mutual "
        f"information is {found['mutual_information']:.3f} nats. Together they gain "
        f"{100 * found['accuracy_gain']:.2f} points of accuracy and {found['nll_gain']:.3f} of NLL."
    )
    collapsed = (
        "The members have collapsed into nearly one model: they disagree less than half as often "
        "as they err."
    )
    return [measured, collapsed] if found["collapsed"] else [measured]


def plain(entries: Sequence["Entry"], views: Sequence[str], title: str) -> Sheet:
    """The figures that a paper would print, and no others."""
    columns = (c.DATA, c.METHOD, c.VIEW, c.SEEDS, *c.HEADLINE)
    return Sheet(title, columns, _rows(entries, views), data_notes(entries) + spread_note(entries))


def headline(entries: Sequence["Entry"], views: Sequence[str], title: str) -> Sheet:
    """Accuracy and ECE, clean and under shift, each beside the paper's value."""
    columns = (
        *(c.DATA, c.METHOD, c.VIEW, c.SEEDS),
        *(*c.with_paper(c.ACCURACY), *c.with_paper(c.ECE), c.ECE_INTERVAL, c.ECE_FLOOR, c.AURC),
        *(*c.with_paper(c.CORRUPTED_ACCURACY), *c.with_paper(c.CORRUPTED_ECE)),
    )
    notes = [*data_notes(entries), *spread_note(entries), noise_note(entries)]
    return Sheet(title, columns, _rows(entries, views), notes)


def with_costs(entries: Sequence["Entry"], title: str) -> Sheet:
    """The ensemble's accuracy, NLL and ECE, clean and under shift, and the time it trained for."""
    columns = (
        *(c.DATA, c.METHOD, c.SEEDS, c.ACCURACY, c.NLL, c.ECE, c.ECE_FLOOR, c.AURC),
        *(c.CORRUPTED_ACCURACY, c.CORRUPTED_NLL, c.CORRUPTED_ECE, c.MINUTES),
    )
    rows = [
        row | mean_and_spread([_minutes(run.results) for run in entry.runs])
        for entry, row in zip(entries, _rows(entries, ["ensemble"]), strict=True)
    ]
    return Sheet(title, columns, rows, [*data_notes(entries), *spread_note(entries)])


def details(entries: Sequence["Entry"], views: Sequence[str]) -> Sheet:
    columns = (
        *(c.DATA, c.METHOD, c.VIEW, c.NLL, c.BRIER, c.GAP, c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR),
        *(*c.ERRORS, c.AURC, c.CORRUPTED_NLL, *c.CORRUPTED_ECE_NOISE, *c.DIVERSITY),
    )
    notes = [*data_notes(entries), *spread_note(entries), noise_note(entries)]
    return Sheet("Other measures", columns, _rows(entries, views), notes)


def by_class(entries: Sequence["Entry"], title: str) -> Sheet:
    """A class with no test example has no row."""
    rows = []
    for entry in (entry for entry in entries if entry.runs):
        names = entry.runs[0].data.class_names
        paper = entry.experiment.paper.get("class_accuracy", ())
        for seeds in zip(*(results["test"]["classes"] for results in entry.results), strict=True):
            number = seeds[0]["class"]
            row = {"method": entry.label, "name": names[number], "seeds": len(seeds)}
            row |= {"count": seeds[0]["count"], "paper_accuracy": paper[number] if paper else None}
            rows.append(row | mean_and_spread([_subset_figures(seed) for seed in seeds]))
    name = Column("name", "class", "", is_context=True)
    columns = (c.METHOD, name, c.SEEDS, c.COUNT, *c.with_paper(c.ACCURACY))
    notes = [*data_notes(entries, shift=False), *spread_note(entries), noise_note(entries)]
    return Sheet(title, (*columns, *_OF_A_SUBSET), rows, notes)


def subsets(found: Sequence[Mapping[str, Any]], kind: str, names: Sequence[str]) -> Sheet:
    """One run's figures for each class, or each group."""
    rows = [{"name": names[s[kind]], "count": s["count"]} | _subset_figures(s) for s in found]
    columns = (Column("name", kind, ""), c.COUNT, c.ACCURACY, *_OF_A_SUBSET)
    return Sheet(f"Each {kind}", columns, rows)


def figures_of(results: Results, view: str) -> dict[str, float]:
    corrupted = results.get("shift", {}).get(view, {})
    figures = results["test"][view] | {f"corrupted_{k}": value for k, value in corrupted.items()}
    found = results["test"].get("diversity", {}) if view == "ensemble" else {}
    return figures | {column.key: found[column.key] for column in c.DIVERSITY if found}


def shift_notes(all_results: Iterable[Results]) -> list[str]:
    """Which corrupted sets were used."""
    kinds = {"published": "published corruptions", "generated": "corruptions generated by ensmix"}
    used = {(r["shift"]["source"], r["shift"]["count"]) for r in all_results if "shift" in r}
    return [
        f"cA and cE are the mean accuracy and ECE over 75 {kinds[source]}, {count:,} images each."
        for source, count in sorted(used)
    ]


def missing_note(results: Results) -> list[str]:
    return [f"cA and cE are missing, {_WHY_MISSING}"] if _lacks_shift(results) else []


def _missing_seeds_note(entries: Sequence["Entry"]) -> list[str]:
    """A row shows no mean over only some of its seeds."""
    lacking = [
        f"{entry.data} {entry.label} (seed{'s' * (len(seeds) > 1)} {', '.join(seeds)})"
        for entry in entries
        if (seeds := [str(r.experiment.seed) for r in entry.runs if _lacks_shift(r.results)])
    ]
    return [f"cA and cE are missing for {', '.join(lacking)}, {_WHY_MISSING}"] if lacking else []


def _lacks_shift(results: Results) -> bool:
    return "shift" in results.get("missing", ())


def _minutes(results: Results) -> dict[str, float]:
    return {"minutes": results["cost"]["train_seconds"] / 60}


def _subset_figures(subset: Mapping[str, Any]) -> dict[str, float]:
    return subset["ensemble"] | {"individual_accuracy": subset["individual"]["accuracy"]}


def _rows(entries: Sequence["Entry"], views: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"data": entry.data, "method": entry.label, "view": view, "seeds": len(entry.runs)}
        | mean_and_spread([figures_of(results, view) for results in entry.results])
        | {f"paper_{key}": value for key, value in entry.experiment.paper.get(view, {}).items()}
        for entry in entries
        for view in views
    ]


def data_notes(entries: Sequence["Entry"], *, shift: bool = True) -> list[str]:
    """What the rows were trained and scored on. Where they differ, it names the rows."""
    rows_of: dict[tuple[str, str], list[str]] = {}
    for entry in (entry for entry in entries if entry.runs):
        data, results = entry.runs[0].data, entry.runs[0].results
        counts = f"{data.counts['train']:,} training and {results['test']['count']:,} test"
        shifted = [results] if shift and entry.has_shift else []
        note = " ".join([f"{counts} examples.", *shift_notes(shifted)])
        rows_of.setdefault((entry.data, note), []).append(entry.label)
    names = [data for data, _ in rows_of]
    notes = [
        f"{data} ({', '.join(labels)}): {note}" if names.count(data) > 1 else f"{data}: {note}"
        for (data, note), labels in rows_of.items()
    ]
    return notes + _missing_seeds_note(entries if shift else [])


def spread_note(entries: Sequence["Entry"]) -> list[str]:
    counts = _seed_counts(entries)
    if max(counts, default=1) == 1:
        return ["Each row is one seed."]
    seeds = " or ".join(map(str, counts))
    return [f"Each figure is the mean over {seeds} seeds, ± their standard deviation."]


def interval_note(entries: Sequence["Entry"]) -> str:
    """What the intervals allow for."""
    counts = _seed_counts(entries)
    if max(counts, default=1) == 1:
        return "An interval allows for the choice of test examples, but not for the seed."
    but = " In a row of one seed, it allows only for the examples." if 1 in counts else ""
    return f"An interval allows for the choice of both the seeds and the test examples.{but}"


def noise_note(entries: Sequence["Entry"]) -> str:
    floor = "The floor is the ECE that a perfectly calibrated model would show on as many examples."
    return f"{interval_note(entries)} {floor}"


def _seed_counts(entries: Sequence["Entry"]) -> list[int]:
    return sorted({len(entry.runs) for entry in entries} - {0})
