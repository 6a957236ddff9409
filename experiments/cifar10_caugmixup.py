"""CIFAR-10, BatchEnsemble with AugMix and CAMixup (calibration paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    recipes.add_augmentation(config, "augmix")
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-2", ensemble=(97.47, 0.45, 89.81, 2.4))
    return config
