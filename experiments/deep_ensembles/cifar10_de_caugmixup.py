"""CIFAR-10, deep ensemble with AugMix and CAMixup (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar10(scale))
    recipes.add_augmentation(config, "augmix")
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-4", ensemble=(97.48, 1.89, 89.94, 4.7))
    return config
