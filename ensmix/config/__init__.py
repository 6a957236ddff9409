"""Configs: their keys, their files, and overrides from the command line."""

from ensmix.config.loading import load_config

__all__ = ["load_config"]
