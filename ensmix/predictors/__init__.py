"""Ways to turn a trained model into predictions."""

from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.predictors.base import Calibrator, FittingData, Predictor, Wrapper
from ensmix.predictors.members import Members

__all__ = ["Calibrator", "FittingData", "Members", "Model", "Prediction", "Predictor", "Wrapper"]
