"""Five CIFAR-10 classes, MIMO (ensemble-view paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    groups = config.ensemble.norm_groups
    config.ensemble = {"name": "mimo", "size": 3, "repetitions": 4, "norm_groups": groups}
    return config
