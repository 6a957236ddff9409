"""Writes JAX functions in ONNX, and runs them in ONNX Runtime."""

MOST_FILE_BYTES = 2 * 10**9
"""The limit on weights. A protocol or flat buffer ends at 2 GiB, and the graph needs room too."""
