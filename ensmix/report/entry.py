"""What plots are made from."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ensmix.core.corruption_names import CORRUPTIONS
from ensmix.metrics import calibration
from ensmix.metrics.calibration import Calibration
from ensmix.runs.run import ScoredRun


@dataclasses.dataclass(frozen=True)
class Entry:
    """The seeds of one experiment, which a plot draws as one line."""

    label: str
    runs: Sequence[ScoredRun]

    @property
    def results(self) -> list[Mapping[str, Any]]:
        return [run.results for run in self.runs]

    def values(self, key: str, view: str = "ensemble") -> np.ndarray:
        """Returns each seed's figure on the test split."""
        return np.array([results["test"][view][key] for results in self.results])

    def by_corruption(self, key: str, severity: int) -> np.ndarray:
        """Returns the ensemble's figure under each corruption, as the mean over seeds."""
        sets = [one for run in self.runs for one in (run.shift or {})["sets"]]
        values = [one["ensemble"][key] for one in sets if one["severity"] == severity]
        return np.reshape(values, (-1, len(CORRUPTIONS))).mean(axis=0)

    def bins(self, severity: int, view: str) -> Calibration:
        """Pools the bins of all seeds. Severity 0 is the test split."""
        return calibration.pooled([_bins(run, severity, view) for run in self.runs])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Series:
    """What an augmentation logged for each member and class, or each member and group."""

    values: np.ndarray
    """The logged values, shaped `[epochs, K, names]`."""
    kind: str
    names: Sequence[str]


def series_of(run: ScoredRun) -> dict[str, Series]:
    logged = {}
    for key in run.history[0]["augment"] if run.history else ():
        values = np.array([epoch["augment"][key] for epoch in run.history])
        by_group = key.partition("/")[2].startswith("group_")
        names = run.data.group_names if by_group else run.class_names
        if values.ndim == 3 and values.shape[2] == len(names):
            logged[key] = Series(values=values, kind="group" if by_group else "class", names=names)
    return logged


def _bins(run: ScoredRun, severity: int, view: str) -> Calibration:
    if severity == 0 or run.shift is None:
        return run.test_bins[view]
    stored = run.shift["severities"][severity - 1][view]["bins"]
    return Calibration(**{key: np.array(values) for key, values in stored.items()})
