"""A run, or any export, whose model is built in JAX."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from ensmix.config import build
from ensmix.core.dataset import Split
from ensmix.core.errors import InputError
from ensmix.deploy.portable import as_onnx
from ensmix.deploy.served import Served
from ensmix.deploy.served_onnx import predicted_by, session_for
from ensmix.io.paths import PathLike
from ensmix.metrics import Predictions
from ensmix.metrics.copies import of_unit_length
from ensmix.predictors.base import Bound
from ensmix.predictors.members import shown_scores
from ensmix.runs.names import TRAINING_IMAGES
from ensmix.runs.run import Run, load_run
from ensmix.runtime.inference import Inference
from ensmix.runtime.onnx.session import Session
from ensmix.runtime.start import start_devices
from ensmix.runtime.vector_cache import VectorCache


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServedRun(Served):
    run: Run
    predictor: Bound
    inference: Inference

    @classmethod
    def open(cls, model: PathLike | Run, *, trust_code: bool = False) -> Self:
        devices = start_devices(preallocate=False)
        run = model if isinstance(model, Run) else load_run(model, trust_code=trust_code)
        return cls(
            workdir=run.workdir,
            data=run.data,
            predictor_keys=run.experiment.predictor.to_dict(),
            results=run.results,
            safeguards=run.predictor.safeguards,
            run=run,
            predictor=devices.replicate(run.predictor),
            inference=build.inference(run.experiment, devices),
        )

    @property
    def in_jax(self) -> Self:
        return self

    def predict(self, images: np.ndarray, count: int) -> Predictions:
        if self._session:
            return predicted_by(self._session, images)
        return self._predictions(self.inference.for_only(count), images)

    def embeddings(self, images: np.ndarray, count: int) -> np.ndarray:
        """Of unit length, for some of `count` images."""
        return self._embeddings(self.inference.for_only(count), images)

    def with_nearest(
        self, images: np.ndarray, count: int, nearest: int
    ) -> tuple[Predictions, list[list[str]]]:
        """The predictions, and the files of the training images that are most like each image."""
        # With a cache, the search for neighbours encodes nothing again.
        inference = dataclasses.replace(self.inference.for_only(count), cache=VectorCache(None))
        cosines = self._embeddings(inference, images) @ self.training_images["embeddings"].T
        rows = np.argsort(-cosines, kind="stable")[:, :nearest]
        return self._predictions(inference, images), self.training_images["files"][rows].tolist()

    @functools.cached_property
    def training_images(self) -> dict[str, Any]:
        if not self.run.folder.holds(TRAINING_IMAGES):
            raise InputError(
                f"{self.workdir} does not know its training images, as no export does, and no "
                "run of version 0.1. For the nearest ones, give a run that `fit` has made since."
            )
        return self.run.folder.read_findings(TRAINING_IMAGES)

    @functools.cached_property
    def _session(self) -> Session | None:
        """Of the ONNX file that its export would have, so that the two agree to the last bit."""
        if self.inference.devices.platform != "cpu":
            return None
        return session_for(
            self.run.experiment.train.dtype, lambda: as_onnx(self.predictor, self.data)
        )

    def _predictions(self, inference: Inference, images: np.ndarray) -> Predictions:
        found = inference.predict(self.predictor, images)
        return dataclasses.replace(found, scores=shown_scores(self.predictor.model, found.scores))

    def _embeddings(self, inference: Inference, images: np.ndarray) -> np.ndarray:
        unlabelled = Split(images, np.zeros(len(images)))
        return of_unit_length(inference.embeddings(self.predictor.model, unlabelled))
