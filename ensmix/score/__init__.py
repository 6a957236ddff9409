"""Reads and scores predictions that any framework saved. Nothing here imports JAX."""
