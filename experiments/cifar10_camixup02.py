"""CIFAR-10, BatchEnsemble with CAMixup, a = 0.2 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(96.63, 0.5, 80.9, 7.9), individual=(96.41, 0.8, 80.2, 10.8)
    )
    return config
