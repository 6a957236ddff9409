"""A finished run, read back from its folder."""

import functools
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from ensmix import build
from ensmix.config.loading import locked
from ensmix.errors import InputError
from ensmix.metrics import Predictions
from ensmix.model import Model
from ensmix.paths import PathLike, absolute, as_path
from ensmix.predictors.base import Bound
from ensmix.runtime import checkpoints
from ensmix.runtime.devices import Devices
from ensmix.runtime.folder import RunFolder
from ensmix.runtime.record import RunRecord
from ensmix.workdir import read_finished


class Run:
    """What `train` and `load_run` return. It predicts without its training data."""

    def __init__(self, workdir: PathLike) -> None:
        self.workdir = absolute(as_path(workdir))
        self._folder = RunFolder(self.workdir)
        record, results = read_finished(self._folder)
        self._record = record
        self.results: dict[str, Any] = results
        """The content of `results.json`."""
        self.history: list[dict[str, Any]] = self._folder.read_history()
        """The lines of `metrics.jsonl`, one an epoch."""

    @property
    def config(self) -> ConfigDict:
        return locked(self._record.config)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._record.dataset.class_names

    @functools.cached_property
    def model(self) -> Model:
        """The trained ensemble, as a pytree."""
        return final_model(self._folder, self._record, Devices.first())

    def predict(self, inputs: ArrayLike) -> Predictions:
        """Probabilities for inputs like the training data's: uint8 images, or vectors."""
        inference = build.inference(self._record.config, Devices.first())
        return inference.predict(self._predictor, self._checked(np.asarray(inputs)))

    def __repr__(self) -> str:
        return f"Run({str(self.workdir)!r})"

    @functools.cached_property
    def _predictor(self) -> Bound:
        predictor = build.predictor(self._record.config)
        return predictor.bind(self.model, self._folder.read_predictor_state())

    def _checked(self, inputs: np.ndarray) -> np.ndarray:
        shape, dtype = self._record.dataset.input_shape, self._record.dataset.input_dtype
        if (*inputs.shape[1:], 1) == shape:
            inputs = inputs[..., None]
        if inputs.shape[1:] != shape or not len(inputs):
            raise InputError(
                f"The inputs have shape {inputs.shape}. "
                f"Give one or more, stacked as [N, {', '.join(map(str, shape))}]."
            )
        if dtype == "uint8" and inputs.dtype != np.uint8:
            raise InputError(f"The images are {inputs.dtype}. Give uint8 pixels, from 0 to 255.")
        if not np.isfinite(inputs).all():
            raise InputError("The inputs hold a NaN or an infinity. Mend or drop those rows.")
        return inputs.astype(dtype, copy=False)


def load_run(workdir: PathLike) -> Run:
    """Opens a finished run and reads its weights."""
    run = Run(workdir)
    run.model  # noqa: B018 - a missing checkpoint should fail here, not at the first prediction.
    return run


def final_model(folder: RunFolder, record: RunRecord, devices: Devices) -> Model:
    """The weights that training ended on; never those of an earlier checkpoint."""
    data = record.dataset
    step = checkpoints.latest_step(folder.checkpoints)
    if step is None and folder.evaluated_run is not None:
        raise InputError(
            f"{folder.path} is an evaluation. Give its run, {folder.evaluated_run.path}."
        )
    if step is None or step < record.total_steps:
        raise InputError(
            f"{folder.checkpoints} lacks the run's last checkpoint. Restore it from a "
            "copy, or delete results.json and train again."
        )
    ensemble = build.ensemble(record.config, record.num_outputs, devices)
    blank = np.zeros((1, ensemble.size, *data.input_shape), np.float32)
    like = jax.eval_shape(lambda: dict(ensemble.init(jax.random.key(0), blank, train=False)))
    like.pop("losses", None)
    restored = devices.replicate(checkpoints.restore(folder.checkpoints, step, {"variables": like}))
    return Model(restored["variables"], ensemble, data.preprocess, len(data.class_names))
