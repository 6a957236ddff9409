"""Devices, memory, checkpoints, logs and the run's folder."""
