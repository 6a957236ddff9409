"""Five CIFAR-10 classes, MC-dropout (ensemble-view paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    config.network.dropout = 0.1
    config.predictor = {"name": "mc_dropout", "members": 10}
    return config
