"""Digits, BatchEnsemble with CAMixup, a = 1 (the demo)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.digits(scale)
    recipes.add_augmentation(config, "camixup", alpha=1.0)
    return config
