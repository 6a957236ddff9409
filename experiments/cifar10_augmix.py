"""CIFAR-10, BatchEnsemble with AugMix (calibration paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "augmix")
    config.paper = recipes.paper_row("calibration-2", ensemble=(97.36, 1.02, 89.49, 2.6))
    return config
