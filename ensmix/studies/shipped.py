"""The tables that ship with ensmix: those of both papers, and the recipes at equal time."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Final

from ensmix.studies.table import Overlay, Table, TableRow

_METHODS = {
    "erm": "ERM",
    "ensemble": "Ensemble",
    "mixup": "mixup",
    "ex_mixup_v1": "Ex-mixup-v1",
    "ex_mixup_v2": "Ex-mixup-v2",
    "tt_mixup": "TT-mixup",
}
# The paper describes these in its Table 1, and prints no values for them.
_OF_TABLE_1 = {
    "mimo": "MIMO",
    "mc_dropout": "MC-dropout",
    "soup": "Soup",
    "soup_independent": "Soup of unrelated networks",
}
_TEMPERATURES = {"01": 0.1, "05": 0.5, "1": 1, "10": 10}
_CHOICES = "The paper names no network and no alpha; the paper scale uses ResNet-18 and alpha = 1."
_AGREEMENT = (
    'The paper\'s "diversity" is shown as agreement: its text defines a disagreement, but its '
    "values can only be the share of pairs of members that agree."
)


def _on_both_cifars(labels: Mapping[str, str]) -> tuple[TableRow, ...]:
    return tuple(
        TableRow(label, f"cifar{n}_{row}") for n in (10, 100) for row, label in labels.items()
    )


_NORM = "shared batch norm covers the global batch, not each core's share"
_DECAYS = "the rate drops at epochs 80, 160 and 200, as printed, not at 100, 200 and 250"
_PADDING = "crops are padded by 4 pixels, as printed, not by 2"
_GATE = "a gate that is off is 0, not 1, so CAMixup1 does mix"
_AUGMIX = (
    "AugMix is that of the AugMix paper, not RandAugment's operations at magnitude 10 with "
    "concentration 0.5 and a clean first member"
)
_SUMMED = "a deep ensemble's members have their own batches, and their losses are summed"

_BOTH_VIEWS: Final = ("individual", "ensemble")
_SYNC = {"ensemble.sync_batch_norm": True}
_SMOOTHED = {"augment.chain": ("crop_flip", "label_smoothing")}

_CALIBRATION = {
    "calibration-1": Table(
        title="Calibration paper, Table 1: BatchEnsemble with Mixup and CAMixup",
        layout="methods",
        views=_BOTH_VIEWS,
        rows=_on_both_cifars(
            {
                "be": "BatchEnsemble",
                "mixup02": "Mixup0.2",
                "mixup1": "Mixup1",
                "camixup02": "CAMixup0.2",
                "camixup1": "CAMixup1",
            }
        ),
        overlays=(
            Overlay(("BatchEnsemble", "Mixup0.2", "Mixup1"), "Figures 1 and 3a", "Figure 2"),
            Overlay(("Mixup0.2", "Mixup1", "CAMixup0.2", "CAMixup1"), "Figures 3b and 3c"),
        ),
        departures=(_NORM, _DECAYS, _PADDING, _GATE),
    ),
    "calibration-2": Table(
        title="Calibration paper, Table 2: BatchEnsemble with AugMix",
        rows=_on_both_cifars(
            {"augmix": "AugMix", "augmixup": "AugMixup", "caugmixup": "CAugMixup"}
        ),
        layout="methods",
        overlays=(Overlay(("AugMix", "AugMixup", "CAugMixup"), "Figure 4a", "Figure 4b"),),
        departures=(_NORM, _DECAYS, _PADDING, _AUGMIX),
    ),
    "calibration-4": Table(
        title="Calibration paper, Table 4: deep ensembles",
        layout="methods",
        views=_BOTH_VIEWS,
        rows=_on_both_cifars(
            {
                "de": "Deep ensemble",
                "de_mixup02": "Mixup0.2",
                "de_mixup1": "Mixup1",
                "de_camixup02": "CAMixup0.2",
                "de_camixup1": "CAMixup1",
                "de_augmix": "AugMix",
                "de_augmixup": "AugMixup",
                "de_caugmixup": "CAugMixup",
            },
        ),
        overlays=(
            Overlay(("Deep ensemble", "Mixup0.2", "Mixup1"), "Figure 6a"),
            Overlay(("Mixup0.2", "Mixup1", "CAMixup0.2", "CAMixup1")),
        ),
        departures=(_SUMMED, _NORM, _PADDING, _GATE, _AUGMIX),
    ),
    "calibration-5": Table(
        title="Calibration paper, Table 5: each class of CIFAR-10",
        rows=(TableRow("BatchEnsemble", "cifar10_be"),),
        layout="classes",
        views=_BOTH_VIEWS,
        notes=(
            "The paper's ten values average 95.87%. That matches its members' accuracy (95.88%), "
            "not the ensemble's 96.22% that its caption gives.",
        ),
        departures=(_NORM, _DECAYS, _PADDING),
    ),
    "variants": Table(
        title="Variants of the BatchEnsemble, on CIFAR-10",
        layout="methods",
        views=_BOTH_VIEWS,
        rows=(
            TableRow("SyncEnsemble BN", "cifar10_be", _SYNC),
            TableRow("shared batch norm", "cifar10_be", {"ensemble.sync_batch_norm": False}),
            *(TableRow(f"rank {n}", "cifar10_be", _SYNC | {"ensemble.rank": n}) for n in (2, 3)),
            TableRow("label smoothing", "cifar10_be", _SYNC | _SMOOTHED),
            TableRow("learned weights", "cifar10_learned_weights", _SYNC),
            TableRow("repelling members", "cifar10_be", {"ensemble.name": "repelling"} | _SYNC),
            TableRow("rank-1 Bayesian", "cifar10_be", {"ensemble.name": "rank1_bayesian"} | _SYNC),
        ),
        notes=('Every row but "shared batch norm" has SyncEnsemble BN.',),
    ),
    "digits": Table(
        title="Digits: BatchEnsemble with Mixup and CAMixup",
        layout="methods",
        views=_BOTH_VIEWS,
        rows=(
            TableRow("plain", "digits_be"),
            TableRow("Mixup", "digits_mixup"),
            TableRow("CAMixup", "digits_camixup"),
        ),
    ),
}


def _tt_mixup(label: str, **changes: object) -> TableRow:
    keys = {f"predictor.{key}": value for key, value in changes.items()}
    return TableRow(f"TT-mixup, {label}", "cifar5_tt_mixup", keys)


_ENSEMBLE_VIEW = {
    "view-2": Table(
        title="Ensemble-view paper, Table 2: ensembles, mixup, Ex-mixup and TT-mixup",
        rows=(
            *(TableRow(label, f"cifar5_{name}") for name, label in _METHODS.items()),
            TableRow("TT-Aug", "cifar5_tt_aug"),
            *(TableRow(label, f"cifar5_{name}") for name, label in _OF_TABLE_1.items()),
        ),
        layout="probe_columns",
        notes=(_AGREEMENT, _CHOICES),
    ),
    "view-3": Table(
        title="Ensemble-view paper, Table 3: weighted TT-mixup",
        rows=tuple(TableRow(f"T = {t}", f"cifar5_weighted{n}") for n, t in _TEMPERATURES.items()),
        layout="probe_columns",
        notes=(_CHOICES,),
    ),
    "view-ablations": Table(
        title="Ensemble-view paper, section 5.3: members, lambda, secrecy and TT-Aug",
        rows=(
            TableRow("Ensemble", "cifar5_ensemble"),
            *(
                TableRow(f"Ensemble, K = {k}", "cifar5_ensemble", {"predictor.first": k})
                for k in (2, 3)
            ),
            TableRow("TT-mixup", "cifar5_tt_mixup"),
            *(_tt_mixup(f"K = {k}", members=k) for k in (2, 5, 20)),
            *(_tt_mixup(f"lambda = {lam}", lam=lam) for lam in (0.4, 0.6, 1)),
            _tt_mixup("lambda drawn", lam=None),
            _tt_mixup("secret", secret=True),
            _tt_mixup("with TT-Aug", **{"name": "tt_aug", "inner.name": "tt_mixup"}),
        ),
        layout="probe_rows",
        notes=(
            "Unless a row says otherwise, TT-mixup has K = 10 and lambda = 0.8. With TT-Aug, each "
            "of 10 crops meets all 10 references. The paper prints no values for these ablations.",
        ),
    ),
    "moons": Table(
        title="Ensemble-view paper, Figures 1 to 3: two moons",
        rows=tuple(TableRow(label, f"moons_{name}") for name, label in _METHODS.items()),
        layout="probe_rows",
    ),
}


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

TABLES = _CALIBRATION | _ENSEMBLE_VIEW | _EQUAL_TIME | _OBJECTIVES
