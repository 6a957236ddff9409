"""Ways to make K members out of one architecture."""

from ensmix.ensembles.base import Ensemble

__all__ = ["Ensemble"]
