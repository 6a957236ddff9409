"""A user's own labelled images: finding them, decoding them once, and dividing them."""

from ensmix.data.images.source import Photos

__all__ = ["Photos"]
