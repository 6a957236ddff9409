"""A table's row with its finished runs. The seeds of different code are kept apart."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ensmix.config import identity
from ensmix.config.experiment import Experiment
from ensmix.core.errors import InputError
from ensmix.io.paths import PathLike
from ensmix.report.entry import Entry
from ensmix.runs.code import edited_classes, sources_of
from ensmix.runs.run import Run
from ensmix.runtime.processes import on_lead


@dataclasses.dataclass(frozen=True)
class RowRuns(Entry):
    """A row and its finished runs. It has none if they all failed."""

    runs: Sequence[Run]
    experiment: Experiment
    method: str = ""
    """The name that it shares with the rows that differ from it only in `keys`."""
    keys: Sequence[str] = ()
    """The config keys that tell it from those rows."""
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Its changes as given. They include shorthands, such as `preset`, that no config stores."""
    edited: Sequence[str] = ()
    """The user's classes whose code has changed since its runs were made."""
    mark: str = ""
    """What its label ends in, if its code is old or is one of several versions."""
    is_baseline: bool = False

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """Its config, by dotted key."""
        return {**self.changes, **identity.all_keys(self.experiment)}

    @property
    def data(self) -> str:
        return self.runs[0].results["data"]["name"] if self.runs else self.experiment.data.name

    @property
    def has_shift(self) -> bool:
        return all("shift" in run.results for run in self.runs)

    @property
    def is_probed(self) -> bool:
        return all("probe" in run.results for run in self.runs)


def read_to_report(workdir: PathLike) -> Run:
    """Opens a run or an evaluation, and reads all that tables and plots will need of it."""
    if (run := Run(workdir)).folder.is_export:
        raise InputError(
            f"{workdir} is an export, which holds no predictions. Give its run, or the folder "
            "that `ensmix evaluate` writes for it."
        )
    run.test_bins, run.shift, run.maps  # noqa: B018 - a damaged file should fail only its own row.
    return run


def by_version(entry: RowRuns) -> list[RowRuns]:
    """Splits a row by the version of the user's code that its runs are from, today's first."""
    versions: dict[str, list[Run]] = {}
    for run in entry.runs:
        versions.setdefault(version_of(run), []).append(run)

    def part(version: str, runs: Sequence[Run]) -> RowRuns:
        changed = edited_classes(runs[0].record)
        mark = f" ({'old code' if changed else 'code'} {version})"
        mark = mark if changed or (version and len(versions) > 1) else ""
        label = entry.label + mark
        return dataclasses.replace(entry, label=label, runs=runs, edited=changed, mark=mark)

    return [part(version, versions[version]) for version in sorted(versions)] or [entry]


@on_lead
def version_of(run: Run) -> str:
    """Names the version of a run's code. It is empty if all that was recorded is unchanged."""
    keys = identity.deciding_keys(run.experiment)
    now, recorded = sources_of(keys), run.record.code.sources
    other = {name: found for name, found in recorded.items() if now.get(name) != found}
    return identity.fingerprint(other) if len(other) > 1 else "".join(other.values())
