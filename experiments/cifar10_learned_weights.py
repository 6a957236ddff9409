"""CIFAR-10, a BatchEnsemble that learns how much weight to give each member."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    if config.ensemble.sampler != "tiled":
        # All members must see the same images. This keeps the steps, and the work in each.
        config.ensemble.sampler = "tiled"
        config.train.batch_size //= config.ensemble.size
        config.train.epochs = round(config.train.epochs / config.ensemble.size)
    config.ensemble.learned_weights = True
    return config
