"""Five CIFAR-10 classes, MIMO (ensemble-view paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    config.ensemble = {"name": "mimo", "size": 3, "repetitions": 4}
    return config
