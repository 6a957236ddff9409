"""Five CIFAR-10 classes, TT-mixup (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.predictor = {"name": "tt_mixup", "members": 10, "lam": 0.8}
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(1.000, 0.959, 0.721),
        worst_accuracy=(1.000, 0.931, 0.507),
        adversarial_accuracy=(0.579, 0.500, 0.141),
        ood_accuracy=(0.823, 0.757, 0.465),
        agreement=(0.966, 0.947, 0.876),
        ood_agreement=(0.876, 0.875, 0.893),
        nll=(0.111, 0.204, 0.768),
        mixup_loss=(0.712, 0.748, 0.930),
        ece=(0.103, 0.094, 0.064),
    )
    return config
