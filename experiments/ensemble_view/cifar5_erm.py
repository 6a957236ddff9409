"""Five CIFAR-10 classes, one plain network (ensemble-view paper, Table 2)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar5(scale)
    config.paper = recipes.paper_column(
        "view-2",
        accuracy=(1.000, 0.944, 0.657),
        worst_accuracy=(1.000, 0.909, 0.462),
        adversarial_accuracy=(0.374, 0.336, 0.069),
        ood_accuracy=(0.845, 0.761, 0.444),
        nll=(0.000, 0.308, 2.146),
        mixup_loss=(2.226, 2.442, 2.780),
        ece=(0.000, 0.045, 0.297),
    )
    return config
