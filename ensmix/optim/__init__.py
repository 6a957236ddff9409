"""Optimizers and learning-rate schedules."""

from ensmix.optim.base import Optimizer, Schedule

__all__ = ["Optimizer", "Schedule"]
