"""CIFAR-100, BatchEnsemble with Mixup, a = 0.2 (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "mixup", alpha=0.2)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(82.79, 3.9, 58.0, 9.1), individual=(81.44, 1.5, 56.2, 11.1)
    )
    return config
