"""A finished run, an export or an evaluation, and the model that is read back from its folder."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from ensmix.config.experiment import Experiment
from ensmix.core.errors import InputError
from ensmix.core.model import LoadedEncoder, Model, encoded_info, initial_variables
from ensmix.core.types import PyTree
from ensmix.io.outside_code import trusting
from ensmix.io.paths import PathLike, absolute, as_path
from ensmix.metrics import LabelledPredictions, Predictions, calibration
from ensmix.predictors.base import FittedPredictor
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.runtime.devices import Devices
from ensmix.runtime.inference import Inference
from ensmix.runtime.tuning import context_for
from ensmix.stored import names
from ensmix.stored.anonymous import anonymous_record, anonymous_results
from ensmix.stored.record import RunRecord
from ensmix.stored.results import Results


class ScoredRun:
    """All that reports show of a run. It has no model, and need not have been saved."""

    def __init__(
        self,
        record: RunRecord,
        results: Results,
        history: list[dict[str, Any]],
        read_file: Callable[[str], Mapping[str, Any]],
    ) -> None:
        """`read_file` returns the content of a file of predictions or findings, by its name."""
        self.record, self.data, self.read_file = record, record.dataset, read_file
        self.experiment = Experiment.stored(record.config)
        self.results = results
        """The content of `results.json`."""
        self.history = history
        """The lines of `metrics.jsonl`, one for each epoch."""

    @property
    def config(self) -> ConfigDict:
        return self.experiment.to_config()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.data.class_names

    def anonymous(self) -> "ScoredRun":
        """Returns the run without the names of the user's files, folders and units."""
        record = anonymous_record(self.record, for_export=False)
        results = anonymous_results(self.results, self.record, for_export=False)
        return ScoredRun(record, results, self.history, self.read_file)

    def predictions(self, split: str) -> LabelledPredictions:
        """Returns the saved predictions for a split, with their labels, groups and scores."""
        return LabelledPredictions.from_arrays(self.read_file(names.predictions_file(split)))

    @functools.cached_property
    def test_bins(self) -> dict[str, calibration.Calibration]:
        views = self.predictions("test").views()
        return {name: calibration.by_confidence(*view) for name, view in views.items()}

    @functools.cached_property
    def shift(self) -> Mapping[str, Any] | None:
        """The figures of each corrupted set, if it was scored under shift."""
        return self.read_file(names.SHIFT) if "shift" in self.results else None

    @functools.cached_property
    def maps(self) -> Mapping[str, np.ndarray]:
        """The probe's maps around the training points, if those are points in the plane."""
        is_mapped = self.data.input_shape == (2,) and "train" in self.results.get("probe", {})
        return self.read_file(names.MAPS) if is_mapped else {}

    @property
    def checksums(self) -> dict[str, str | None]:
        return {
            "training data": self.data.checksum,
            "test data": self.results["data"]["checksum"],
            "corruptions": self.results["shift"]["checksum"] if "shift" in self.results else None,
        }


class Run(ScoredRun):
    """What `train`, `fit` and `load_run` return. It predicts without its training data.

    Its weights and predictions are read on first use. With several processes, all must be the
    first to use them together, since the lead reads for all.
    """

    def __init__(self, workdir: PathLike, *, trust_code: bool = False) -> None:
        """`trust_code` lets the run import code that lies in its own folder."""
        self.workdir = absolute(given := as_path(workdir))
        self.folder = folder = RunFolder(self.workdir)
        with trusting(trust_code):
            record, results = folder.read_record(), folder.read_results()
        if record is None:
            raise InputError(f"{given} holds no run. Give the folder that `train` or `fit` wrote.")
        if results is None:
            raise InputError(f"The run in {given} is unfinished. Train it again to resume it.")
        history = (folder.evaluated_run or folder).read_history()
        super().__init__(record, results, history, folder.read_required)
        scored = max((one["class"] for one in results["test"]["classes"]), default=0) + 1
        if not scored <= len(self.class_names) <= record.num_outputs:
            how = f"it names {len(self.class_names)} classes, of {record.num_outputs}"
            raise folder.disagreement(names.CONFIG, how)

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
    def predictor(self) -> FittedPredictor:
        model, state = self.model, self.folder.read_predictor_state(self.record)
        if ("safeguards" in state) != ("safeguards" in self.results):
            raise self.folder.disagreement(names.RESULTS, "only one of them has safeguards")
        return self.experiment.make_predictor().bind(model, state)

    def predict(self, inputs: ArrayLike) -> Predictions:
        """Predicts for inputs like the training data's: uint8 images, or vectors."""
        checked = self._check_inputs(np.asarray(inputs))
        inference = make_inference(self.experiment, Devices.first()).sized_for(len(checked))
        return inference.predict(self.predictor, checked)

    def __fspath__(self) -> str:
        """Lets a run go wherever its folder does."""
        return str(self.workdir)

    def __repr__(self) -> str:
        return f"Run({str(self.workdir)!r})"

    def _check_inputs(self, inputs: np.ndarray) -> np.ndarray:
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


def make_inference(experiment: Experiment, devices: Devices) -> Inference:
    settings, workers = experiment.evaluate, experiment.runtime.workers
    return Inference(devices, settings.batch_size, workers, keeps_logits=settings.save_logits)


def read_model(folder: RunFolder, record: RunRecord, devices: Devices) -> Model:
    """Reads the model that a run ended with, or that an export holds."""
    if (run := folder.evaluated_run) is not None and not folder.holds(names.CHECKPOINTS):
        raise InputError(f"{folder.path} is an evaluation. Give its run, {run.path}.")
    experiment, data = Experiment.stored(record.config), record.dataset
    encoder = _read_encoder(folder, experiment)
    ensemble = experiment.make_ensemble(context_for(devices), record.num_outputs)
    shape = encoded_info(data, encoder).input_shape
    like = jax.eval_shape(lambda: initial_variables(ensemble, jax.random.key(0), shape))
    if folder.is_export:
        variables = _read_exported_weights(folder, like)
    else:
        variables = read_final_weights(folder, record, like)
    model = Model(variables, ensemble, data.preprocess, len(data.class_names), encoder)
    return devices.replicate(model)


def read_final_weights(folder: RunFolder, record: RunRecord, like: PyTree) -> PyTree:
    """Reads the weights that training ended on, and never those of an earlier checkpoint."""
    step = checkpoints.latest_step(folder.checkpoints)
    if step is None or step < record.total_steps:
        raise InputError(
            f"{folder.checkpoints} lacks the run's last checkpoint. Restore it from a "
            "copy, or delete results.json and train again."
        )
    field = "average" if Experiment.stored(record.config).uses_average else "variables"
    return checkpoints.restore(folder.checkpoints, step, {field: like})[field]


def _read_encoder(folder: RunFolder, experiment: Experiment) -> LoadedEncoder | None:
    if (encoder := experiment.make_encoder()) is None:
        return None
    if (arrays := folder.read_weights(names.ENCODER_WEIGHTS)) is None:
        raise InputError(f"{folder.path} lacks {names.ENCODER_WEIGHTS}. Copy all its files.")
    return LoadedEncoder(encoder, arrays.get("weights", {}), arrays["mean"], arrays["std"])


def _read_exported_weights(folder: RunFolder, like: PyTree) -> PyTree:
    if (variables := folder.read_weights(names.WEIGHTS)) is None:
        raise InputError(f"The export {folder.path} lacks {names.WEIGHTS}. Copy all its files.")
    held, wanted = (
        {key: leaf.shape for key, leaf in flatten_dict(tree, sep="/").items()}
        for tree in (variables, like)
    )
    for key in sorted(held.keys() | wanted.keys()):
        if held.get(key) != wanted.get(key):
            how = f"{key} would be {wanted.get(key, 'absent')}, but is {held.get(key, 'absent')}"
            raise folder.disagreement(names.CONFIG, f"{how} in {names.WEIGHTS}")
    return variables
