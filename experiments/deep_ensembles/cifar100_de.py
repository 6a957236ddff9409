"""CIFAR-100, deep ensemble (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar100(scale))
    config.paper = recipes.paper_row(
        "calibration-4", ensemble=(82.7, 2.1, 54.1, 13.8), individual=(79.8, 8.5, 51.3, 23.9)
    )
    return config
