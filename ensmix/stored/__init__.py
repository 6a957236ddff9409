"""The format of what a run or an export stores, and how to read it. Nothing here imports JAX."""
