"""CIFAR-100, deep ensemble with AugMix (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar100(scale))
    recipes.add_augmentation(config, "augmix")
    config.paper = recipes.paper_row("calibration-4", ensemble=(84.15, 5.13, 68.21, 6.7))
    return config
