"""Five CIFAR-10 classes, a soup of unrelated networks (ensemble-view paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    config.ensemble = {"name": "deep", "size": 10 if scale == "paper" else 4}
    config.predictor = {"name": "soup"}
    return config
