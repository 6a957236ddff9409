"""Two moons, TT-mixup (ensemble-view paper, Figures 1 to 3)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.moons(scale)
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.predictor = {"name": "tt_mixup", "members": 10, "lam": 0.8}
    return config
