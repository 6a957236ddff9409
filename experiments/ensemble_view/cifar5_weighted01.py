"""Five CIFAR-10 classes, weighted TT-mixup, T = 0.1 (ensemble-view paper, Table 3)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    tt_mixup = {"name": "tt_mixup", "members": 20, "lam": 0.8}
    config.predictor = {"name": "weighted", "temperature": 0.1, "inner": tt_mixup}
    config.paper = recipes.paper_column(
        "view-3",
        accuracy=(1.000, 0.958, 0.722),
        worst_accuracy=(0.999, 0.925, 0.527),
        ood_accuracy=(0.768, 0.723, 0.486),
    )
    return config
