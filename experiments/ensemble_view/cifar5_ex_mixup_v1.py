"""Five CIFAR-10 classes, Ex-mixup-v1 (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    recipes.add_augmentation(config, "ex_mixup_v1")
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(0.998, 0.951, 0.681),
        worst_accuracy=(0.997, 0.919, 0.500),
        adversarial_accuracy=(0.604, 0.524, 0.150),
        ood_accuracy=(0.788, 0.732, 0.470),
        nll=(0.306, 0.396, 0.914),
        mixup_loss=(0.799, 0.856, 1.074),
        ece=(0.257, 0.228, 0.088),
    )
    return config
