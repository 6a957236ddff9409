"""Digits, BatchEnsemble with Mixup, a = 1 (the demo)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.digits(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    return config
