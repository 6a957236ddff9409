"""The tables of the calibration paper, and the demo's."""

from collections.abc import Mapping
from typing import Final

from ensmix.report.table import Overlay, Table, TableRow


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
_DEEP = "a deep ensemble's members have their own batches, and their losses are summed"

_BOTH_VIEWS: Final = ("individual", "ensemble")
_SYNC = {"ensemble.sync_batch_norm": True}
_SMOOTHED = {"augment.chain": ("crop_flip", "label_smoothing")}

TABLES = {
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
        departures=(_DEEP, _NORM, _PADDING, _GATE, _AUGMIX),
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
