"""Scores a trained model on its own data or on other data, and saves what was found."""
