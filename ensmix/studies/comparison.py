"""One table and one set of plots for several finished runs."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ensmix.config import identity
from ensmix.core.errors import InputError
from ensmix.io.console import logger
from ensmix.io.paths import PathLike, as_path
from ensmix.report.sheet import Sheet
from ensmix.runs.folder import RunFolder
from ensmix.runs.run import Run
from ensmix.studies.output import check_free, write_study
from ensmix.studies.row_runs import RowRuns, by_version, read_to_report, version_of
from ensmix.studies.rows import LoadedRow, baselines_among
from ensmix.studies.table import Presentation, Table, as_typed


def compare(
    workdirs: Sequence[PathLike], out: Path, presentation: Presentation
) -> dict[str, Sheet]:
    """Writes the comparison into `out`. Seeds of one experiment and one code are averaged."""
    check_free(out)
    runs = {str(path): read_to_report(path) for path in workdirs}
    baseline = None
    if (name := presentation.baseline) and RunFolder(as_path(name)).holds("config.json"):
        baseline = runs.setdefault(name, read_to_report(name))
    _check_same_test_data(runs)

    groups: dict[str, dict[tuple[int, str], Run]] = {}
    for path, run in runs.items():
        seeds = groups.setdefault(identity.fingerprint(_row_of(run, runs.values())), {})
        first = seeds.setdefault((run.experiment.seed, version_of(run)), run)
        if run is baseline:
            baseline = first
        elif first is not run:
            logger.info(
                f"{path} has the same experiment and seed as another run, so it counts once."
            )
    entries = _apply_presentation(
        _label_groups([[*s.values()] for s in groups.values()]), presentation, baseline
    )

    keys = {key for entry in entries for key in entry.keys}
    is_probe = all(entry.is_probed and not entry.has_shift for entry in entries)
    table = Table(
        title=f"A comparison of {sum(len(entry.runs) for entry in entries)} runs",
        rows=(),
        swept=[*keys] if len(keys) == 1 else (),
        views=("ensemble", "individual"),
        layout="probe_rows" if is_probe else "methods",
    )
    return write_study(out, table, entries, presentation)


def _check_same_test_data(runs: Mapping[str, Run]) -> None:
    def described(path: str) -> str:
        results = runs[path].results
        name, checksum = results["data"]["name"], results["data"]["checksum"]
        return f"{path} on {results['test']['count']:,} examples of {name} ({checksum})"

    one_of_each = {o.results["data"]["checksum"]: path for path, o in runs.items()}
    first: dict[str, tuple[str, str]] = {}
    for path, run in runs.items():
        for name, checksum in run.results.get("test_checksums", {}).items():
            if (other := first.setdefault(name, (checksum, path)))[0] != checksum:
                raise InputError(
                    f"{other[1]} and {path} were scored on different examples of {name}. Score "
                    "them alike with `ensmix evaluate`."
                )
    if len(one_of_each) > 1:
        kinds = "; ".join(map(described, one_of_each.values()))
        raise InputError(
            f"The runs were scored on different data: {kinds}. "
            "Compare each data set's runs apart, or score them alike with `ensmix evaluate`."
        )


def _shared_keys(run: Run) -> dict[str, Any]:
    """Returns the keys and checksums that the seeds of one experiment share."""
    keys = identity.deciding_keys(run.experiment)
    keys = {key: value for key, value in keys.items() if key not in ("seed", "shift.dir")}
    return keys | run.checksums


def _row_of(run: Run, runs: Iterable[Run]) -> dict[str, Any]:
    """Returns the keys of a run's row. A seed without shift figures joins those that have them."""
    own = _shared_keys(run)
    scored = (_shared_keys(other) for other in runs if "shift" in other.results)
    alike = (keys for keys in scored if keys | {"corruptions": None} == own)
    return next(alike, own) if "missing" in run.results else own


def _label_groups(groups: Sequence[Sequence[Run]]) -> list[RowRuns]:
    """Labels each group by its experiment's name and, if others share that, by what differs."""
    experiments = [seeds[0].experiment for seeds in groups]
    mixed_scales = len({experiment.scale for experiment in experiments}) > 1
    names = [f"{e.name}:{e.scale}" if mixed_scales else e.name for e in experiments]
    keys = [_shared_keys(seeds[0]) for seeds in groups]
    entries = []
    for seeds, name, own in zip(groups, names, keys, strict=True):
        namesakes = [other for other, its in zip(keys, names, strict=True) if its == name]
        differing = [k for k in own if any(other.get(k, own[k]) != own[k] for other in namesakes)]
        # A checksum explains a difference only where no config key does.
        changed = [key for key in differing if "." in key]
        label = " ".join([name, *(f"{key}={as_typed(own[key])}" for key in changed or differing)])
        entries.append(RowRuns(label, seeds, seeds[0].experiment, method=name, keys=changed))
    return entries


def _apply_presentation(
    entries: Sequence[RowRuns], presentation: Presentation, baseline: Run | None
) -> list[RowRuns]:
    """Applies the user's labels, and marks the baseline: that run's row, or else the named one."""
    presentation.check_labels(entry.label for entry in entries)
    rows = [
        LoadedRow(e.label, e.experiment, e.method, {k: e.settings[k] for k in e.keys})
        for e in entries
    ]
    named = [] if baseline else baselines_among(rows, presentation)
    return [
        dataclasses.replace(part, is_baseline=row in named or baseline in part.runs)
        for row, entry in zip(rows, entries, strict=True)
        for part in by_version(dataclasses.replace(entry, label=presentation.shown(entry.label)))
    ]
