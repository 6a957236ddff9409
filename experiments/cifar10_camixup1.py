"""CIFAR-10, BatchEnsemble with CAMixup, a = 1 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "camixup", alpha=1.0)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(96.94, 1.2, 81.1, 9.7), individual=(96.56, 1.8, 80.3, 12.9)
    )
    return config
