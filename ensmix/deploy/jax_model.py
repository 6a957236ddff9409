"""A run, or any export, whose model is built in JAX. Unlike ONNX, it can show its embeddings."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ensmix.core.dataset import Split
from ensmix.core.errors import InputError, UnsupportedOnnxError
from ensmix.deploy.backend import Backend, onnx_predictor, suits_onnx
from ensmix.deploy.portable import as_onnx
from ensmix.io.console import logger
from ensmix.io.paths import PathLike
from ensmix.metrics import Predictions
from ensmix.metrics.neighbours import normalise_rows
from ensmix.predictors.members import shown_scores
from ensmix.runs.run import Run, load_run, make_inference
from ensmix.runtime.devices import start_devices
from ensmix.runtime.inference import Inference
from ensmix.runtime.onnx.session import Session
from ensmix.runtime.vector_cache import VectorCache
from ensmix.stored.names import TRAINING_IMAGES


class JaxModel:
    """A model in JAX. Each method takes some images, and the `count` of all that will come."""

    def __init__(self, model: PathLike | Run, *, trust_code: bool = False) -> None:
        devices = start_devices(preallocate=False)
        self.run = model if isinstance(model, Run) else load_run(model, trust_code=trust_code)
        self._predictor = devices.replicate(self.run.predictor)
        self._inference = make_inference(self.run.experiment, devices)

    @property
    def backend(self) -> Backend:
        return Backend(self.run.workdir, self.run.data, self.run.results, self.predict)

    def predict(self, images: np.ndarray, count: int) -> Predictions:
        if self._predict_in_onnx:
            return self._predict_in_onnx(images, count)
        return self._predict_in_jax(self._inference.sized_for(count), images)

    def embeddings(self, images: np.ndarray, count: int) -> np.ndarray:
        """Returns a vector of unit length for each image."""
        return self._embed(self._inference.sized_for(count), images)

    def predict_with_nearest(
        self, images: np.ndarray, count: int, nearest: int
    ) -> tuple[Predictions, list[list[str]]]:
        """Predicts, and also returns the files of the training images most like each image."""
        # With a cache, the search for neighbours encodes nothing again.
        inference = dataclasses.replace(self._inference.sized_for(count), cache=VectorCache(None))
        cosines = self._embed(inference, images) @ self.training_images["embeddings"].T
        rows = np.argsort(-cosines, kind="stable")[:, :nearest]
        return self._predict_in_jax(inference, images), self.training_images["files"][rows].tolist()

    @functools.cached_property
    def training_images(self) -> dict[str, Any]:
        if (found := self.run.folder.read(TRAINING_IMAGES)) is None:
            raise InputError(
                f"{self.run.workdir} does not know its training images, as no export does. For "
                "the nearest ones, give the folder of a run, or `fit` a new one."
            )
        return found

    @functools.cached_property
    def _predict_in_onnx(self) -> Callable[[np.ndarray, int], Predictions] | None:
        """A CPU runs the ONNX file that the run's export would have, so that the two agree."""
        if self._inference.devices.platform != "cpu" or not suits_onnx(self.run.record):
            return None
        try:
            return onnx_predictor(Session(as_onnx(self._predictor, self.run.data)))
        except UnsupportedOnnxError as error:
            logger.info(f"Predicting in JAX. {error.reason}")
            return None

    def _predict_in_jax(self, inference: Inference, images: np.ndarray) -> Predictions:
        found = inference.predict(self._predictor, images)
        return dataclasses.replace(found, scores=shown_scores(self._predictor.model, found.scores))

    def _embed(self, inference: Inference, images: np.ndarray) -> np.ndarray:
        unlabelled = Split(images, np.zeros(len(images)))
        return normalise_rows(inference.embeddings(self._predictor.model, unlabelled))
