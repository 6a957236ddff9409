"""CIFAR-100, BatchEnsemble (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar100(scale)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(81.85, 2.8, 54.1, 19.1), individual=(80.64, 8.7, 53.4, 23.5)
    )
    return config
