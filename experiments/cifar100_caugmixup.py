"""CIFAR-100, BatchEnsemble with AugMix and CAMixup (calibration paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "augmix")
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-2", ensemble=(83.74, 2.35, 68.71, 4.4))
    return config
