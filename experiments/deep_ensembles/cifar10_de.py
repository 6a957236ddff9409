"""CIFAR-10, deep ensemble (calibration paper, Table 4)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.deep_ensemble(recipes.cifar10(scale))
    config.paper = recipes.paper_row(
        "calibration-4", ensemble=(96.6, 0.78, 76.77, 9.78), individual=(96.0, 2.31, 76.16, 15.3)
    )
    return config
