"""Plots. Each function returns a Matplotlib figure, to be made and saved under `styled()`."""
