"""Two moons, deep ensemble (ensemble-view paper, Figures 1 to 3)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.moons(scale)
    config.ensemble = {"name": "deep", "size": 10}
    return config
