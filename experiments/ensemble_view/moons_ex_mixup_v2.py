"""Two moons, Ex-mixup-v2 (ensemble-view paper, Figures 1 to 3)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.moons(scale)
    recipes.add_augmentation(config, "ex_mixup_v2")
    return config
