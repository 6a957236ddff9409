"""CIFAR-10, BatchEnsemble with Mixup, a = 1 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(96.98, 6.4, 80.0, 9.3), individual=(96.67, 5.5, 78.9, 9.6)
    )
    return config
