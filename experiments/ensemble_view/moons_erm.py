"""Two moons, one plain network (ensemble-view paper, Figures 1 to 3)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    return recipes.moons(scale)
