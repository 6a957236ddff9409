"""Five CIFAR-10 classes, TT-Aug (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    config.predictor = {"name": "tt_aug", "members": 10}
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(1.000, 0.951, 0.674),
        worst_accuracy=(1.000, 0.918, 0.466),
        adversarial_accuracy=(0.461, 0.409, 0.102),
        ood_accuracy=(0.879, 0.783, 0.447),
        agreement=(0.975, 0.945, 0.850),
        ood_agreement=(0.854, 0.854, 0.867),
        nll=(0.000, 0.186, 1.405),
        mixup_loss=(1.837, 2.045, 1.926),
        ece=(0.000, 0.020, 0.200),
    )
    return config
