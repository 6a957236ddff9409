"""CIFAR-10, one network that trains on as many images as the BatchEnsemble does."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    if config.ensemble.sampler == "tiled":
        config.train.epochs *= config.ensemble.size
    config.ensemble = {"name": "single", "norm_groups": config.ensemble.norm_groups}
    return config
