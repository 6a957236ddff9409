"""CIFAR-10, BatchEnsemble with Mixup, a = 0.2 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "mixup", alpha=0.2)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(96.75, 1.5, 81.5, 7.2), individual=(96.43, 0.8, 80.4, 8.7)
    )
    return config
