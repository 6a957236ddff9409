"""Five CIFAR-10 classes, mixup (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(1.000, 0.955, 0.688),
        worst_accuracy=(0.999, 0.930, 0.405),
        adversarial_accuracy=(0.691, 0.589, 0.191),
        ood_accuracy=(0.785, 0.731, 0.482),
        nll=(0.139, 0.240, 0.848),
        mixup_loss=(0.661, 0.741, 0.963),
        ece=(0.127, 0.106, 0.103),
    )
    return config
