"""Data sources, and the samplers that order their examples."""

from ensmix.core.dataset import LazyImages, Split
from ensmix.data.source import Source

__all__ = ["LazyImages", "Source", "Split"]
