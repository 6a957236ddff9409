"""CIFAR-100, deep ensemble with CAMixup, a = 1 (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar100(scale))
    recipes.add_augmentation(config, "camixup", alpha=1.0)
    config.paper = recipes.paper_row("calibration-4", ensemble=(83.68, 5.22, 59.18, 8.6))
    return config
