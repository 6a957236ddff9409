"""The tables that `ensmix reproduce` makes. The paper's values are in the experiment files."""

import dataclasses
from collections.abc import Mapping
from typing import Literal

from ensmix.errors import InputError, nearest


@dataclasses.dataclass(frozen=True)
class Overlay:
    """Rows to draw in one reliability plot, and the paper's figures that show them."""

    labels: tuple[str, ...]
    clean: str = ""
    shifted: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    rows: Mapping[str, str]
    """The label of each experiment."""
    layout: Literal["methods", "classes"] = "methods"
    views: tuple[str, ...] = ("individual", "ensemble")
    overlays: tuple[Overlay, ...] = ()
    notes: tuple[str, ...] = ()
    departures: tuple[str, ...] = ()
    """From the authors' code. docs/methods.md has them all."""


def _on_both_cifars(labels: Mapping[str, str], folder: str = "") -> dict[str, str]:
    return {f"{folder}cifar{n}_{row}": label for n in (10, 100) for row, label in labels.items()}


_NORM = "shared batch norm covers the global batch, not each core's share"
_DECAYS = "the rate drops at epochs 80, 160 and 200, as printed, not at 100, 200 and 250"
_PADDING = "crops are padded by 4 pixels, as printed, not by 2"
_GATE = "a gate that is off is 0, not 1, so CAMixup1 does mix"
_AUGMIX = (
    "AugMix is that of the AugMix paper, not RandAugment's operations at magnitude 10 with "
    "concentration 0.5 and a clean first member"
)
_DEEP = "a deep ensemble's members have their own batches, and their losses are summed"

TABLES = {
    "calibration-1": Table(
        title="Calibration paper, Table 1: BatchEnsemble with Mixup and CAMixup",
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
        views=("ensemble",),
        overlays=(Overlay(("AugMix", "AugMixup", "CAugMixup"), "Figure 4a", "Figure 4b"),),
        departures=(_NORM, _DECAYS, _PADDING, _AUGMIX),
    ),
    "calibration-4": Table(
        title="Calibration paper, Table 4: deep ensembles",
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
            "deep_ensembles/",
        ),
        overlays=(
            Overlay(("Deep ensemble", "Mixup0.2", "Mixup1"), "Figure 6a"),
            Overlay(("Mixup0.2", "Mixup1", "CAMixup0.2", "CAMixup1")),
        ),
        departures=(_DEEP, _NORM, _PADDING, _GATE, _AUGMIX),
    ),
    "calibration-5": Table(
        title="Calibration paper, Table 5: each class of CIFAR-10",
        rows={"cifar10_be": "BatchEnsemble"},
        layout="classes",
        notes=(
            "The paper's ten values average 95.87%. That matches its members' accuracy (95.88%), "
            "not the ensemble's 96.22% that its caption gives.",
        ),
        departures=(_NORM, _DECAYS, _PADDING),
    ),
    "digits": Table(
        title="Digits: BatchEnsemble with Mixup and CAMixup",
        rows={"digits_be": "plain", "digits_mixup": "Mixup", "digits_camixup": "CAMixup"},
    ),
}


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise InputError(
            f"Unknown table {name!r}. Did you mean {nearest(name, TABLES)!r}? "
            f"The tables are {', '.join(TABLES)}."
        )
    return TABLES[name]
