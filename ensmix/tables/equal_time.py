"""Recipes that train for the same minutes, and the trials that tuned them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ensmix.report.table import Table, TableRow

_RATE = "optimizer.kernel_rate"
_RATES = (0.04, 0.08)
_FOR_ALL = {"runtime.validate_every": 40, "shift.size": 500}
_WITHOUT_TESTING = {"shift.source": "none", "data.test_size": 100}

_SINGLE = {"ensemble.name": "single", "ensemble.size": 1, "ensemble.sampler": "tiled"}
_DEEP = {"ensemble.name": "deep"}
_VIEWS = {"ensemble.name": "multi_view"}
_TEMPERATURE = {"predictor.name": "temperature"}
_TT_AUG = {"predictor.inner.name": "tt_aug", "predictor.inner.members": 4}
_EMA = {"averaging.name": "ema", "averaging.decay": 0.99}
_UNAVERAGED = {"averaging.use": "last"}  # So that one run serves both rows.
_THIRDS = {"train.adapt_parts": 3}
_AUGMIX_FIRST = {"augment.chain": ("crop_flip", "augmix", "mixup")}


def _mixing(name: str) -> dict[str, Any]:
    return {"augment.chain": ("crop_flip", name), f"augment.{name}.alpha": 1.0}


@dataclasses.dataclass(frozen=True)
class _Recipe:
    label: str
    epochs: int
    """As many as two CPU cores train in the time that one network takes for 40."""
    rate: float
    """Of `_RATES`, the one with the lower NLL on CIFAR-10's validation split."""
    changes: Mapping[str, Any]

    def row(self, label: str, data: str, more: Mapping[str, Any]) -> TableRow:
        changes = {**self.changes, "train.epochs": self.epochs, **_FOR_ALL, **more}
        return TableRow(label, f"{data}_be:fitted", changes)


_MIXUP = _mixing("mixup") | _TEMPERATURE
_CONTROL = _SINGLE | _MIXUP | _TT_AUG
_RECIPES = (
    _Recipe("one network, Mixup, TT-Aug, temperature", 40, 0.04, _CONTROL),
    _Recipe("one network, AugMix, Mixup, TT-Aug, temperature", 36, 0.08, _CONTROL | _AUGMIX_FIRST),
    _Recipe("one network, temperature", 40, 0.08, _SINGLE | _TEMPERATURE),
    _Recipe("deep ensemble, temperature", 10, 0.08, _DEEP | _TEMPERATURE),
    _Recipe("BatchEnsemble, Mixup, temperature", 32, 0.08, _MIXUP),
    _Recipe("BatchEnsemble, CAMixup", 22, 0.08, _mixing("camixup")),
    _Recipe("multi-view, sharpened mixup", 28, 0.08, _VIEWS | _mixing("sharpened_mixup") | _THIRDS),
    _Recipe("multi-view, Mixup, temperature", 32, 0.04, _VIEWS | _MIXUP | _EMA | _UNAVERAGED),
    _Recipe("multi-view, Mixup, EMA, temperature", 32, 0.04, _VIEWS | _MIXUP | _EMA),
    _Recipe("multi-view, AugMix, Mixup, temperature", 29, 0.08, _VIEWS | _MIXUP | _AUGMIX_FIRST),
    _Recipe("multi-view, CutMix, temperature", 32, 0.04, _VIEWS | _mixing("cutmix") | _TEMPERATURE),
)

TABLES = {
    "equal-time": Table(
        title="Recipes that train for the same time",
        rows=tuple(
            recipe.row(recipe.label, data, {_RATE: recipe.rate})
            for data in ("cifar10", "cifar100")
            for recipe in _RECIPES
        ),
        layout="costs",
        notes=(
            "This table has only the fitted scale. Each row has as many epochs as two CPU cores "
            "train in the same time, so on other hardware the minutes will differ. Every row "
            "predicts with four passes of the network, but for one network without TT-Aug.",
        ),
    ),
    "equal-time-trials": Table(
        title="The trials that tuned those recipes",
        rows=tuple(
            recipe.row(f"{recipe.label}, rate {rate}", "cifar10", {_RATE: rate} | _WITHOUT_TESTING)
            for recipe in _RECIPES
            for rate in _RATES
        ),
        notes=("The rates are chosen by `validation_nll`, in runs.csv.",),
    ),
}
