"""CIFAR-100, BatchEnsemble with CAMixup, a = 1 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "camixup", alpha=1.0)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(83.02, 2.3, 59.7, 8.9), individual=(81.56, 2.4, 57.8, 11)
    )
    return config
