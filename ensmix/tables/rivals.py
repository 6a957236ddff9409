"""This project's own methods, beside what else the same training would buy."""

from ensmix.report.table import Overlay, Table, TableRow

_TEMPERATURE = {"predictor.name": "temperature", "data.hold_out": "always"}
_TT_AUG = {**_TEMPERATURE, "predictor.inner.name": "tt_aug", "predictor.inner.members": 4}
_MIXUP = {"augment.chain": ("crop_flip", "mixup"), "augment.mixup.alpha": 1.0}
_CAMIXUP = {"augment.chain": ("crop_flip", "camixup"), "augment.camixup.alpha": 1.0}

TABLES = {
    "rivals": Table(
        title="Multi-view ensembles beside their rivals, for equal training",
        rows=(
            TableRow("multi-view, sharpened mixup", "cifar10_best"),
            TableRow("multi-view, temperature", "cifar10_multi_view"),
            TableRow("BatchEnsemble, CAMixup1", "cifar10_camixup1"),
            TableRow("BatchEnsemble, Mixup1", "cifar10_mixup1"),
            TableRow("BatchEnsemble, Mixup1, temperature", "cifar10_mixup1", _TEMPERATURE),
            TableRow("deep ensemble, CAMixup1", "cifar10_de_equal_time", _CAMIXUP),
            TableRow("deep ensemble, temperature", "cifar10_de_equal_time", _TEMPERATURE),
            TableRow("one network", "cifar10_single", {"data.hold_out": "always"}),
            TableRow("one network, temperature", "cifar10_single", _TEMPERATURE),
            TableRow("one network, TT-Aug, temperature", "cifar10_single", _TT_AUG),
            TableRow(
                "one network, Mixup1, TT-Aug, temperature", "cifar10_single", _MIXUP | _TT_AUG
            ),
        ),
        layout="costs",
        views=("individual", "ensemble"),
        overlays=(
            Overlay(
                ("BatchEnsemble, Mixup1", "BatchEnsemble, CAMixup1", "multi-view, sharpened mixup")
            ),
        ),
        notes=(
            "Every row trains on as many images, counted over its members. The minutes include "
            "validation, which a method that adapts needs after every epoch. One network "
            "without TT-Aug predicts in a quarter of the time of the others.",
        ),
    )
}
