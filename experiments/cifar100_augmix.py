"""CIFAR-100, BatchEnsemble with AugMix (calibration paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "augmix")
    config.paper = recipes.paper_row("calibration-2", ensemble=(83.57, 2.96, 67.12, 7.1))
    return config
