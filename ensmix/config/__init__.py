"""Configs: their keys, their files, and overrides from the command line."""
