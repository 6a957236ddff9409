"""Digits, BatchEnsemble (the demo)."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    return recipes.digits(scale)
