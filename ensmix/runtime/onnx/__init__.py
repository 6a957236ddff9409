"""Writes JAX functions in ONNX, and runs them in ONNX Runtime."""
