"""Devices, processes, memory, and running models on batches of inputs."""
