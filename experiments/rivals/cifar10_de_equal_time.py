"""CIFAR-10, a deep ensemble that trains on as many images as the BatchEnsemble does."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    rival = recipes.cifar10(scale)
    config = recipes.deep_ensemble(rival)
    sharing = 1 if rival.ensemble.sampler == "tiled" else rival.ensemble.size
    config.train.epochs = round(rival.train.epochs / sharing)
    return config
