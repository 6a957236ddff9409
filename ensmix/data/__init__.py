"""Data sources, and the samplers that order their examples."""

from ensmix.data.source import Source
from ensmix.dataset import Split
from ensmix.lazy_images import LazyImages

__all__ = ["LazyImages", "Source", "Split"]
