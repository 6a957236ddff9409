"""A finished run, an export or an evaluation, read back from its folder."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from ensmix.config import build
from ensmix.core.errors import InputError
from ensmix.core.model import Model
from ensmix.io.outside_code import trusting
from ensmix.io.paths import PathLike, absolute, as_path
from ensmix.metrics import LabelledPredictions, Predictions, calibration
from ensmix.predictors.base import Bound
from ensmix.runs.folder import RunFolder
from ensmix.runs.weights import read_model
from ensmix.runtime.devices import Devices


class Run:
    """What `train`, `fit` and `load_run` return. It predicts without its training data.

    Its weights and predictions are read on first use. With several processes, all must be the
    first to use them together, since the lead reads for all.
    """

    def __init__(
        self,
        workdir: PathLike,
        *,
        results: Mapping[str, Any] | None = None,
        trust_code: bool = False,
    ) -> None:
        """`trust_code` lets it import code that lies in its own folder.

        `results` stands in for a `results.json` that is about to be written.
        """
        self.workdir = absolute(given := as_path(workdir))
        self.folder = RunFolder(self.workdir)
        with trusting(trust_code):
            record, results = self.folder.read_record(), results or self.folder.read_results()
        if record is None:
            raise InputError(f"{given} holds no run. Give the folder that `ensmix train` wrote.")
        if results is None:
            raise InputError(f"The run in {given} is unfinished. Train it again to resume it.")
        self.record, self.experiment, self.data = record, record.experiment, record.dataset
        self.results: dict[str, Any] = dict(results)
        """The content of `results.json`."""
        scored = max((one["class"] for one in results["test"]["classes"]), default=0) + 1
        if not scored <= len(self.class_names) <= record.num_outputs:
            how = f"it names {len(self.class_names)} classes, of {record.num_outputs}"
            raise self.folder.disagreement("config.json", how)
        self.history = (self.folder.evaluated_run or self.folder).read_history()
        """The lines of `metrics.jsonl`, one an epoch."""

    @property
    def config(self) -> ConfigDict:
        return self.experiment.to_config()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.data.class_names

    @functools.cached_property
    def model(self) -> Model:
        """The trained ensemble, as a pytree."""
        model = read_model(self.folder, self.record, Devices.first())
        count = sum(leaf.size for leaf in jax.tree.leaves(model.variables["params"]))
        if count != (scored := self.results["cost"]["parameters"]):
            how = f"{count:,} parameters were read, but results.json is about {scored}"
            raise self.folder.disagreement("config.json or results.json", how)
        return model

    @functools.cached_property
    def predictor(self) -> Bound:
        model, state = self.model, self.folder.read_predictor_state()
        if ("safeguards" in state) != ("safeguards" in self.results):
            raise self.folder.disagreement("results.json", "only one of them has safeguards")
        return build.predictor(self.experiment).bind(model, state)

    def predict(self, inputs: ArrayLike) -> Predictions:
        """Probabilities for inputs like the training data's: uint8 images, or vectors."""
        checked = self._checked(np.asarray(inputs))
        inference = build.inference(self.experiment, Devices.first()).for_only(len(checked))
        return inference.predict(self.predictor, checked)

    def predictions(self, split: str) -> LabelledPredictions:
        """The predictions that it saved for a split, with their labels, groups and scores."""
        return self.folder.read_predictions(split)

    @functools.cached_property
    def test_bins(self) -> dict[str, calibration.Calibration]:
        views = self.predictions("test").views()
        return {name: calibration.by_confidence(*view) for name, view in views.items()}

    @functools.cached_property
    def shift(self) -> dict[str, Any] | None:
        """The figures of each corrupted set, if it was scored under shift."""
        return self.folder.read_findings("shift.json") if "shift" in self.results else None

    @functools.cached_property
    def maps(self) -> dict[str, np.ndarray]:
        """Empty unless the inputs are points in the plane, and were probed."""
        return self.folder.read_findings("maps.npz") if self.folder.holds("maps.npz") else {}

    @property
    def checksums(self) -> dict[str, str | None]:
        return {
            "training data": self.data.checksum,
            "test data": self.results["data"]["checksum"],
            "corruptions": self.results.get("shift", {}).get("checksum"),
        }

    def __fspath__(self) -> str:
        """So that it goes wherever a run's folder does."""
        return str(self.workdir)

    def __repr__(self) -> str:
        return f"Run({str(self.workdir)!r})"

    def _checked(self, inputs: np.ndarray) -> np.ndarray:
        shape, dtype = self.data.input_shape, self.data.input_dtype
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


def load_run(workdir: PathLike, *, trust_code: bool = False) -> Run:
    """Opens a finished run or an export, and reads its weights.

    It imports any module that the config names as `module:Class`. One that lies in the run's own
    folder is refused without `trust_code`.
    """
    run = Run(workdir, trust_code=trust_code)
    run.predictor  # noqa: B018 - a missing checkpoint should fail here, not at the first prediction.
    return run
