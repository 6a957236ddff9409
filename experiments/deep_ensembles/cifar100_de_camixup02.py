"""CIFAR-100, deep ensemble with CAMixup, a = 0.2 (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar100(scale))
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-4", ensemble=(83.29, 3.13, 57.92, 9.3))
    return config
