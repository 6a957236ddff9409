"""What the recipes of both papers share."""

from typing import Any

from ml_collections import ConfigDict

from ensmix.config.experiment import Experiment
from ensmix.config.overrides import AUTHORS_NORM_GROUPS, apply_overrides
from ensmix.config.schema import link_key
from ensmix.core.errors import InputError, nearest

SCALES = ("paper", "gpu", "cpu", "fitted", "smoke")

# How two cores learn CIFAR in minutes.
SMALL: dict[str, Any] = {
    "network": {"name": "whitened_net"},
    "augment": {"chain": ("crop_flip",), "crop_flip": {"padding": 2, "fill": "reflect"}},
    "optimizer": {"name": "muon", "learning_rate": 0.2},
    "schedule": {"name": "linear_decay", "warmup": 0.05},
    "train": {"epochs": 10, "batch_size": 128},
}
FITTED = {"data.train_size": 5000, "train.epochs": 40}

# What turns a paper's recipe into minutes on one GPU. docs/experiments.md has the arithmetic.
GPU = {
    "network.name": "wide_resnet",
    "network.depth": 16,
    "network.width": 4,
    "train.epochs": 80,
    "train.dtype": "bfloat16",
    "evaluate.batch_size": 512,
}


def add_augmentation(config: ConfigDict, name: str, **settings: Any) -> None:
    """Appends an augmentation, named by its short name or as `module:Class`, to the chain."""
    with config.unlocked():
        config.augment.chain = (*config.augment.chain, name)
        config.augment[link_key(name)] = settings


def at_scale(scale: str, **recipes: dict[str, Any]) -> ConfigDict:
    groups = {"ensemble.norm_groups": AUTHORS_NORM_GROUPS} if scale in ("paper", "gpu") else {}
    return complete_config(apply_overrides(recipes[_check_scale(scale)], groups), scale)


def complete_config(recipe: dict[str, Any], scale: str) -> ConfigDict:
    """Returns a complete, unlocked config, so that any key can be set and any section replaced."""
    return Experiment.parse(recipe | {"scale": _check_scale(scale)}).to_config().unlock()


def _check_scale(scale: str) -> str:
    if scale not in SCALES:
        raise InputError(
            f"Unknown scale {scale!r}. Did you mean {nearest(scale, SCALES)!r}? "
            f"The scales are {', '.join(SCALES)}."
        )
    return scale
