"""CIFAR-10, deep ensemble with AugMix (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar10(scale))
    recipes.add_augmentation(config, "augmix")
    config.paper = recipes.paper_row("calibration-4", ensemble=(97.39, 0.59, 89.5, 3.3))
    return config
