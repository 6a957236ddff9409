"""Each row's paired differences from a baseline."""

from collections.abc import Sequence
from typing import Any

from ensmix.metrics.figures import estimates
from ensmix.metrics.seeds import Seeds, paired_difference
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet
from ensmix.stored.results import names_of_tests
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.tabulate import interval_note

_METRICS = (c.ACCURACY, c.NLL, c.BRIER, c.ECE, c.AURC)
_COLUMNS = (
    *(
        c.DATA,
        c.TEST_SET,
        c.METHOD,
        Column("baseline", "baseline", ""),
        Column("metric", "metric", ""),
    ),
    Column("difference", "difference"),
    *(Column("difference", "95% interval", is_range=True), Column("verdict", "it is", "")),
)


def differences(entries: Sequence[RowRuns]) -> Sheet:
    finished = [entry for entry in entries if entry.runs]
    theirs: dict[tuple[int, str], dict[str, Seeds]] = {}
    rows, left_out = [], []
    has_several = any(len(names_of_tests(entry.results[0])) > 1 for entry in finished)
    for entry in finished:
        if (baseline := _baseline_of(entry, entries)) is None:
            left_out.append(entry.label)
        for test_set in _shared_tests(entry, baseline) if baseline else ():
            assert baseline is not None
            ours, key = _estimates(entry, test_set), (id(baseline), test_set)
            base = theirs[key] = theirs.get(key) or _estimates(baseline, test_set)
            named = {"data": entry.data, "set": test_set if has_several else None}
            named |= {"method": entry.label, "baseline": baseline.label}
            rows += [named | _row(one, ours[one.key], base[one.key]) for one in _METRICS]

    data = " and ".join(dict.fromkeys(entry.data for entry in finished))
    where = "a test set" if has_several else "the test split"
    notes = [f"Each figure is the method's minus its baseline's, on {where} of {data}."]
    notes.append(interval_note(finished))
    if left_out:
        notes.append(f"No finished baseline has the data and keys of {', '.join(left_out)}.")
    return Sheet("Paired differences", _COLUMNS, rows, notes)


def _baseline_of(entry: RowRuns, entries: Sequence[RowRuns]) -> RowRuns | None:
    """Finds the baseline with the same test examples and, in a sweep, the same swept values.

    The values count only if there is a baseline for each of them.
    """
    alike = [one for one in entries if one.is_baseline and one.data == entry.data]
    if len({one.label.removesuffix(one.mark) for one in alike}) > 1:
        alike = [b for b in alike if all(entry.settings.get(k) == b.settings[k] for k in b.keys)]
    examples = entry.runs[0].checksums["test data"]
    alike = [one for one in alike if one.runs and one.runs[0].checksums["test data"] == examples]
    return min(alike, key=lambda one: bool(one.edited), default=None)


def _shared_tests(entry: RowRuns, baseline: RowRuns) -> list[str]:
    """Lists the test sets that every run of both was scored on."""
    every = [*entry.results, *baseline.results]
    names = names_of_tests(every[0]) if entry is not baseline else []
    return [name for name in names if all(name in results for results in every)]


def _row(metric: Column, ours: Seeds, theirs: Seeds) -> dict[str, Any]:
    value, low, high = paired_difference(ours, theirs)
    is_better = (value > 0) == (metric.better == "higher")
    verdict = "unclear" if low <= 0 <= high else "better" if is_better else "worse"
    row = {"metric": metric.heading, "spec": f"+{metric.spec}", "verdict": verdict}
    return row | {"difference": value, "difference_low": low, "difference_high": high}


def _estimates(entry: RowRuns, test_set: str) -> dict[str, Seeds]:
    saved = ((run.experiment.seed, run.predictions(test_set)) for run in entry.runs)
    found = {seed: estimates(one.probs, one.labels) for seed, one in saved}
    return {m.key: {seed: found[seed][m.key] for seed in found} for m in _METRICS}
