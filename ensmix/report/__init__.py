"""Tables, plots and the run's HTML page."""
