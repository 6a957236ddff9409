"""CIFAR-100, BatchEnsemble with Mixup, a = 1 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(83.12, 9.7, 59.3, 8.8), individual=(81.32, 6.6, 56.9, 8.0)
    )
    return config
