"""CIFAR-100, BatchEnsemble with CAMixup, a = 0.2 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(82.79, 1.8, 58.4, 9.3), individual=(81.54, 2.4, 56.7, 13)
    )
    return config
