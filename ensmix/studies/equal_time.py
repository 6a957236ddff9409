"""The project's own tables, which compare recipes that train for the same time."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ensmix.studies.table import Table, TableRow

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


def _mixer_overrides(name: str) -> dict[str, Any]:
    return {"augment.chain": ("crop_flip", name), f"augment.{name}.alpha": 1.0}


@dataclasses.dataclass(frozen=True)
class _Recipe:
    label: str
    epochs: int
    """The epochs that two CPU cores train in the time that one network takes for 40."""
    rate: float
    """The rate in `_RATES` with the lower NLL on CIFAR-10's validation split."""
    changes: Mapping[str, Any]

    def row(self, label: str, data: str, more: Mapping[str, Any]) -> TableRow:
        changes = {**self.changes, "train.epochs": self.epochs, **_FOR_ALL, **more}
        return TableRow(label, f"{data}_be:fitted", changes)


_MIXUP = _mixer_overrides("mixup") | _TEMPERATURE
_CONTROL = _SINGLE | _MIXUP | _TT_AUG
_RECIPES = (
    _Recipe("one network, Mixup, TT-Aug, temperature", 40, 0.04, _CONTROL),
    _Recipe("one network, AugMix, Mixup, TT-Aug, temperature", 36, 0.08, _CONTROL | _AUGMIX_FIRST),
    _Recipe("one network, temperature", 40, 0.08, _SINGLE | _TEMPERATURE),
    _Recipe("deep ensemble, temperature", 10, 0.08, _DEEP | _TEMPERATURE),
    _Recipe("BatchEnsemble, Mixup, temperature", 32, 0.08, _MIXUP),
    _Recipe("BatchEnsemble, CAMixup", 22, 0.08, _mixer_overrides("camixup")),
    _Recipe(
        "multi-view, sharpened mixup",
        28,
        0.08,
        _VIEWS | _mixer_overrides("sharpened_mixup") | _THIRDS,
    ),
    _Recipe("multi-view, Mixup, temperature", 32, 0.04, _VIEWS | _MIXUP | _EMA | _UNAVERAGED),
    _Recipe("multi-view, Mixup, EMA, temperature", 32, 0.04, _VIEWS | _MIXUP | _EMA),
    _Recipe("multi-view, AugMix, Mixup, temperature", 29, 0.08, _VIEWS | _MIXUP | _AUGMIX_FIRST),
    _Recipe(
        "multi-view, CutMix, temperature",
        32,
        0.04,
        _VIEWS | _mixer_overrides("cutmix") | _TEMPERATURE,
    ),
)

_EQUAL_TIME = {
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

_AUGMIX_ALONE = {"augment.chain": ("crop_flip", "augmix")}
_TUNING = {"shift.split": "validation", "shift.size": 200, "data.test_size": 100}


def _member_jsd(members: int) -> dict[str, Any]:
    """A step has 128 rows and a prediction four passes, as in the other recipes."""
    views = _TT_AUG | {"predictor.inner.members": 2} if members == 2 else {}
    tiled = {"ensemble.size": members, "ensemble.sampler": "tiled"}
    keys = {"objective.name": "member_jsd", "train.batch_size": 128 // members}
    return keys | tiled | _TEMPERATURE | views


_RECOMMENDED = _CONTROL | _AUGMIX_FIRST
_JSD = _SINGLE | _TEMPERATURE | _TT_AUG | {"objective.name": "jsd", "train.batch_size": 64}
_REGMIXUP = _RECOMMENDED | {"objective.name": "regmixup", "train.batch_size": 64}
_CAUGMIXUP = {"augment.chain": ("crop_flip", "augmix", "camixup")} | _THIRDS
_REPELLING = {"ensemble.name": "repelling"} | _MIXUP | _AUGMIX_FIRST


def _values(key: str, *values: float) -> dict[str, dict[str, Any]]:
    return {f"{key.rpartition('.')[2]} {value}": {key: value} for value in values}


_OF_TWO = _member_jsd(2) | _AUGMIX_ALONE
_FURTHER_TRIES: dict[str, dict[str, Any]] = {
    "weight 1, Mixup": _AUGMIX_FIRST | {"augment.mixup.alpha": 1.0},
    "weight 1, a clean member": {"augment.augmix.clean_member": True},
}
# Each recipe, and the changes that were tried. The first of those won.
_CONSISTENCY = (
    (_Recipe("recommended", 36, 0.08, _RECOMMENDED), _values("augment.mixup.alpha", 1)),
    (
        _Recipe("member_jsd, 2 members", 18, 0.08, _OF_TWO),
        _values("objective.weight", 1, 4, 12) | _FURTHER_TRIES,
    ),
    (_Recipe("2 members, no consistency", 18, 0.08, _OF_TWO), _values("objective.weight", 0)),
    (
        _Recipe("member_jsd, 4 members", 8, 0.08, _member_jsd(4) | _AUGMIX_ALONE),
        _values("objective.weight", 1, 4),
    ),
    (_Recipe("jsd", 14, 0.08, _JSD | _AUGMIX_ALONE), _values("objective.weight", 4, 12, 1)),
    (_Recipe("regmixup", 20, 0.08, _REGMIXUP), _values("augment.mixup.alpha", 1, 20)),
    (_Recipe("CAugMixup", 28, 0.08, _CAUGMIXUP), _values("augment.camixup.alpha", 0.2, 1)),
    (_Recipe("repelling", 32, 0.08, _REPELLING), _values("ensemble.repulsion", 0.1, 1, 10)),
)
_OBJECTIVES = {
    "consistency": Table(
        title="Consistency across members, against other recipes at equal time",
        rows=tuple(
            recipe.row(recipe.label, "cifar10", {_RATE: recipe.rate} | next(iter(tried.values())))
            for recipe, tried in _CONSISTENCY
        ),
        layout="costs",
        notes=("This table has only the fitted scale. Every row has AugMix.",),
    ),
    "consistency-trials": Table(
        title="The trials that tuned those recipes, on clean and corrupted validation images",
        rows=tuple(
            recipe.row(
                f"{recipe.label}, {words}", "cifar10", {_RATE: recipe.rate} | changes | _TUNING
            )
            for recipe, tried in _CONSISTENCY
            for words, changes in tried.items()
        ),
        notes=("A trial is chosen by the mean of `validation_nll` and `corrupted_nll`.",),
    ),
}

TABLES = _EQUAL_TIME | _OBJECTIVES
