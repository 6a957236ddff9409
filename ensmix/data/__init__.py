"""Data sources, and the samplers that order their examples."""

from ensmix.data.source import Source
from ensmix.dataset import Split

__all__ = ["Source", "Split"]
