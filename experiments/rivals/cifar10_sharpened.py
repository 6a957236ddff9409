"""CIFAR-10, a multi-view BatchEnsemble that sharpened mixup calibrates as it trains."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.ensemble.name = "multi_view"
    recipes.add_augmentation(config, "sharpened_mixup", alpha=1.0)
    return config
