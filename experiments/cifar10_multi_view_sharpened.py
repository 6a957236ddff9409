"""CIFAR-10, this project's own two methods: multi-view members and sharpened mixup."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.ensemble.name = "multi_view"
    recipes.add_augmentation(config, "sharpened_mixup", alpha=1.0)
    return config
