"""CIFAR-10, deep ensemble with AugMix and Mixup (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar10(scale))
    recipes.add_augmentation(config, "augmix")
    recipes.add_augmentation(config, "mixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-4", ensemble=(97.56, 2.71, 90.03, 4.3))
    return config
