"""Five CIFAR-10 classes, a soup of unrelated networks (ensemble-view paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    size = 10 if scale == "paper" else 4
    config.ensemble = {"name": "deep", "size": size, "norm_groups": config.ensemble.norm_groups}
    config.predictor = {"name": "soup"}
    return config
