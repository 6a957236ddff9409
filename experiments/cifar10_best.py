"""CIFAR-10, the best found for one network's training: multi-view members and a temperature."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.ensemble.name = "multi_view"
    config.predictor = {"name": "temperature"}
    config.data.hold_out = "always"
    return config
