"""Ways to turn a trained model into predictions."""

from ensmix.model import Model
from ensmix.predictors.base import FittingData, Predictor, Wrapper
from ensmix.types import Prediction

__all__ = ["FittingData", "Model", "Prediction", "Predictor", "Wrapper"]
