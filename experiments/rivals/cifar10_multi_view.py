"""CIFAR-10, a BatchEnsemble whose members each have their own view of an image."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.ensemble.name = "multi_view"
    return config
