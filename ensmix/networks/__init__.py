"""Architectures. They take their layers as an argument, so each works with every ensemble."""

from ensmix.networks.base import Network
from ensmix.types import Layers

__all__ = ["Layers", "Network"]
