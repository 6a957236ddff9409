"""ImageNet, a ResNet-50 BatchEnsemble with CAMixup. No paper has figures for it."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.imagenet(scale)
    recipes.add_augmentation(config, "camixup", alpha=0.2)
    return config
