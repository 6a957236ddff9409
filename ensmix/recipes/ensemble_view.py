"""The recipes of "An Ensemble View on Mixup"."""

from ml_collections import ConfigDict

from ensmix.config.experiment import locked
from ensmix.config.overrides import apply_overrides
from ensmix.recipes.common import FITTED, GPU, SMALL, at_scale, complete_config


def cifar5(scale: str = "paper") -> ConfigDict:
    """Configures one network on CIFAR-10's first five classes. The other five are out of domain."""
    data = {"name": "cifar10", "neg": True, "in_domain_classes": 5, "validation_size": 1250}
    # Section 5.1. The paper names no network. Its weight decay of 1e-4 is twice the l2.
    paper = {
        "data": data | {"hold_out": "if_needed"},
        "network": {"name": "resnet"},
        "ensemble": {"name": "single"},
        "augment": {"chain": ("crop_flip",), "crop_flip": {"padding": 4}},
        "optimizer": {"name": "sgd", "learning_rate": 0.1, "nesterov": False, "l2": 5e-5},
        "schedule": {"name": "step_decay", "milestones": (150 / 500, 300 / 500, 450 / 500)},
        "train": {"epochs": 500, "batch_size": 128},
        "probe": {"enabled": True},
    }
    small = SMALL | {
        "data": data,
        "ensemble": {"name": "single"},
        "train": {"epochs": 8, "batch_size": 128},
        "probe": {"enabled": True, "train_size": 1000},
    }
    smoke = {
        "data.hold_out": "always",
        "data.validation_size": 50,
        "data.train_size": 64,
        "data.test_size": 30,
        "network.blocks": (1, 1),
        "network.width": 4,
        "train.epochs": 2,
        "train.batch_size": 16,
        "probe.train_size": 30,
    }
    return at_scale(
        scale,
        paper=paper,
        cpu=small,
        fitted=apply_overrides(small, FITTED),
        gpu=apply_overrides(paper, GPU | {"train.epochs": 160}),  # It has half of the images.
        smoke=apply_overrides(paper, smoke),
    )


def moons(scale: str = "paper") -> ConfigDict:
    """Configures one MLP on two moons. Only the smoke scale is any smaller."""
    recipe = {
        "data": {"name": "moons"},
        "network": {"name": "mlp"},
        "ensemble": {"name": "single"},
        "optimizer": {"name": "sgd", "learning_rate": 0.1},
        "schedule": {"name": "linear_decay", "warmup": 0.05},
        "train": {"epochs": 2 if scale == "smoke" else 250, "batch_size": 32},
        "evaluate": {"batch_size": 1024},
        "probe": {"enabled": True},
    }
    return complete_config(recipe, scale)


def paper_column(table: str, **figures: tuple[float, float, float]) -> ConfigDict:
    """Records a paper's value of each of the probe's figures, on its tr, te and ne splits."""
    by_split = {
        split: {name: values[position] for name, values in figures.items()}
        for position, split in enumerate(("train", "test", "neg"))
    }
    return locked({"table": table, "probe": by_split})
