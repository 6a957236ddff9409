"""Ways to turn a trained model into predictions."""

from ensmix.model import Model
from ensmix.predictors.base import Predictor
from ensmix.types import Prediction

__all__ = ["Model", "Prediction", "Predictor"]
