"""What a training step minimises, and the passes through the model that it takes."""

from ensmix.objectives.base import Objective
from ensmix.objectives.learner import Learner, Outputs

__all__ = ["Learner", "Objective", "Outputs"]
