"""CIFAR-10, deep ensemble with Mixup, a = 1 (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar10(scale))
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.paper = recipes.paper_row("calibration-4", ensemble=(97.11, 6.15, 83.33, 8.0))
    return config
