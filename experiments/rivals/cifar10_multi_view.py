"""CIFAR-10, a multi-view BatchEnsemble with a temperature."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.ensemble.name = "multi_view"
    config.predictor = {"name": "temperature"}
    config.data.hold_out = "always"
    return config
