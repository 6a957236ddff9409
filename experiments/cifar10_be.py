"""CIFAR-10, BatchEnsemble (calibration paper, Tables 1 and 5)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    config.paper = recipes.paper_row(
        "calibration-1",
        ensemble=(96.22, 1.8, 77.5, 12.9),
        individual=(95.88, 2.3, 76.9, 15.4),
        class_accuracy=(96.65, 97.78, 94.42, 90.62, 96.99, 93.53, 97.54, 96.88, 97.88, 96.43),
    )
    return config
