"""CIFAR-10, BatchEnsemble (calibration paper, Table 1)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.paper = recipes.paper_row(
        "calibration-1", ensemble=(96.22, 1.8, 77.5, 12.9), individual=(95.88, 2.3, 76.9, 15.4)
    )
    return config
