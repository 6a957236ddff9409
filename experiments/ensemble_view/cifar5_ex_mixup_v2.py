"""Five CIFAR-10 classes, Ex-mixup-v2 (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    recipes.add_augmentation(config, "ex_mixup_v2")
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(0.999, 0.951, 0.685),
        worst_accuracy=(0.998, 0.919, 0.509),
        adversarial_accuracy=(0.562, 0.489, 0.138),
        ood_accuracy=(0.612, 0.596, 0.489),
        nll=(0.093, 0.230, 1.063),
        mixup_loss=(1.021, 1.104, 1.343),
        ece=(0.084, 0.066, 0.140),
    )
    return config
