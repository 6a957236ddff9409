"""CIFAR-100, BatchEnsemble with AugMix and Mixup (calibration paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    recipes.add_augmentation(config, "augmix")
    recipes.add_augmentation(config, "mixup", alpha=0.2)
    config.paper = recipes.paper_row("calibration-2", ensemble=(83.77, 4.19, 69.26, 4.8))
    return config
