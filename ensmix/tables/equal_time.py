"""Recipes that train for the same minutes, and the trials that tuned them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ensmix.report.table import Table, TableRow

CONTROL = "one network, Mixup, TT-Aug, temperature"

_RATE = "optimizer.kernel_rate"
_RATES = (0.04, 0.08)
_FOR_ALL = {"runtime.validate_every": 40, "shift.size": 500}
_WITHOUT_TESTING = {"shift.source": "none", "data.test_size": 100}

_SINGLE = {"ensemble.name": "single", "ensemble.size": 1, "ensemble.sampler": "tiled"}
_DEEP = {"ensemble.name": "deep"}
_VIEWS = {"ensemble.name": "multi_view"}
_TEMPERATURE = {"predictor.name": "temperature"}
_TT_AUG = _TEMPERATURE | {"predictor.inner.name": "tt_aug", "predictor.inner.members": 4}
_EMA = {"averaging.name": "ema", "averaging.decay": 0.99}


def _mixing(*names: str) -> dict[str, Any]:
    return {"augment.chain": ("crop_flip", *names), f"augment.{names[-1]}.alpha": 1.0}


@dataclasses.dataclass(frozen=True)
class _Recipe:
    label: str
    epochs: int
    """As many as two CPU cores train in the time of the control's 40."""
    changes: Mapping[str, Any]
    rate: float = _RATES[0]
    """Of `_RATES`, the one with the lower NLL on CIFAR-10's validation split."""

    def row(self, label: str, data: str, more: Mapping[str, Any]) -> TableRow:
        changes = {**self.changes, "train.epochs": self.epochs, **_FOR_ALL, **more}
        return TableRow(label, f"{data}_be:fitted", changes)


_RECIPES = (
    _Recipe(CONTROL, 40, _SINGLE | _mixing("mixup") | _TT_AUG),
    _Recipe("one network, temperature", 40, _SINGLE | _TEMPERATURE),
    _Recipe("deep ensemble, temperature", 10, _DEEP | _TEMPERATURE),
    _Recipe("BatchEnsemble, Mixup, temperature", 32, _mixing("mixup") | _TEMPERATURE),
    _Recipe("BatchEnsemble, CAMixup", 22, _mixing("camixup")),
    _Recipe(
        "multi-view, sharpened mixup",
        28,
        _VIEWS | _mixing("sharpened_mixup") | {"train.adapt_parts": 3},
    ),
    _Recipe(
        "multi-view, Mixup, temperature",
        32,
        _VIEWS | _mixing("mixup") | _TEMPERATURE | _EMA | {"averaging.use": "last"},
    ),
    _Recipe(
        "multi-view, Mixup, EMA, temperature", 32, _VIEWS | _mixing("mixup") | _TEMPERATURE | _EMA
    ),
    _Recipe(
        "multi-view, AugMix, Mixup, temperature",
        29,
        _VIEWS | _mixing("augmix", "mixup") | _TEMPERATURE,
    ),
    _Recipe("multi-view, CutMix, temperature", 32, _VIEWS | _mixing("cutmix") | _TEMPERATURE),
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
