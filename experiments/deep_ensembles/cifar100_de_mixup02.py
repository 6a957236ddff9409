"""CIFAR-100, deep ensemble with Mixup, a = 0.2 (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar100(scale))
    recipes.add_augmentation(config, "mixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-4", ensemble=(83.61, 4.85, 58.74, 8.9))
    return config
