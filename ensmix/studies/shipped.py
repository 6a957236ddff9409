"""The tables that ship with ensmix: those of both papers, joined by the project's own."""

from collections.abc import Mapping
from typing import Final

from ensmix.studies import equal_time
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


TABLES = _CALIBRATION | _ENSEMBLE_VIEW | equal_time.TABLES
