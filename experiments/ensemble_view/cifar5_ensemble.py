"""Five CIFAR-10 classes, deep ensemble (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    size = 10 if scale == "paper" else 4
    config.ensemble = {"name": "deep", "size": size, "norm_groups": config.ensemble.norm_groups}
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(1.000, 0.958, 0.686),
        worst_accuracy=(1.000, 0.930, 0.503),
        adversarial_accuracy=(0.528, 0.481, 0.141),
        ood_accuracy=(0.906, 0.791, 0.438),
        agreement=(0.975, 0.934, 0.795),
        ood_agreement=(0.810, 0.810, 0.825),
        nll=(0.000, 0.138, 1.101),
        mixup_loss=(1.708, 1.723, 1.473),
        ece=(0.000, 0.010, 0.158),
    )
    return config
