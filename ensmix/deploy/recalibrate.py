"""Fits a model's temperature, prediction sets and referral threshold to new labelled images."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ensmix.config.spec import Spec
from ensmix.core.errors import InputError
from ensmix.data.images.listing import Layout
from ensmix.deploy.export import validate_target, write_export
from ensmix.evaluation.other_data import other_data
from ensmix.evaluation.scoring import ScoringPlan, score
from ensmix.io.paths import PathLike
from ensmix.predictors import Predictor
from ensmix.predictors.base import Calibrator, uncalibrated
from ensmix.predictors.calibrated import Calibrated
from ensmix.runs.run import load_run, make_inference
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits


def recalibrate(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    coverage: float | None = None,
    per_class: bool | None = None,
    max_error: float | None = None,
    per_class_error: bool | None = None,
    onnx: bool = True,
    file_column: str | None = None,
    label_column: str | None = None,
    images: PathLike | None = None,
    class_level: int | None = None,
    encoding: str | None = None,
    trust_code: bool = False,
) -> Path:
    """Writes a new export with the same weights, and returns its folder.

    Args:
        model: The folder of a run or an export.
        data: Labelled images that it was not trained on, in any form that `evaluate` takes.
        out: A new or empty folder.
        coverage, per_class, max_error, per_class_error: As for `fit`; by default, the model's own.
        file_column, label_column, images, class_level, encoding: How to read `data`, as for `fit`.
        trust_code: Whether the model may import code that lies in its own folder.
    """
    if not isinstance(data, str | os.PathLike):
        raise InputError("Give the labelled images as a path: a folder, a CSV or an .npz.")
    target, run = validate_target(out), load_run(model, trust_code=trust_code)
    given = {"coverage": coverage, "per_class": per_class, "max_error": max_error}
    given["per_class_error"] = per_class_error
    promises = {key: value for key, value in given.items() if value is not None}
    spec = _with_calibrated_stage(run.experiment.predictor, promises)
    experiment = dataclasses.replace(run.experiment, predictor=spec)

    layout = Layout.of(file_column, label_column, images, class_level, encoding)
    dataset = other_data(str(data), experiment, run.data, layout)
    split, inference = dataset.splits["test"], make_inference(experiment, Devices.first())
    if run.data.overlaps_training(split):
        raise InputError(
            f"The model was trained on images in {data}, so no promise would hold for new ones. "
            "Recalibrate it on images that it has never seen."
        )
    stage = experiment.make_predictor()
    assert isinstance(stage, Calibrator)
    splits = FittingSplits({"calibration": split}, inference)
    predictor = stage.bind(run.model, stage.after(uncalibrated(run.predictor), splits, split))
    plan = ScoringPlan(experiment, dataset, inference, Path(data).absolute().name)
    results = score(plan, predictor, run.results["cost"]["train_seconds"], splits).results
    results["is_calibration_data"] = True
    info = dataclasses.replace(dataset.info, counts=run.data.counts | {"calibration": len(split)})
    record = dataclasses.replace(run.record, config=experiment.to_dict(), dataset=info)
    write_export(record, predictor, results, target, onnx=onnx)
    return target


def _with_calibrated_stage(own: Spec[Predictor], promises: Mapping[str, Any]) -> Spec[Predictor]:
    """Returns the predictor with a `Calibrated` stage, in place of any calibrator it ends with."""
    parts = list(own.parts())
    inner = parts[1] if issubclass(own.cls, Calibrator) else own
    earlier = next((part.keys for part in parts if issubclass(part.cls, Calibrated)), {})
    # Images from where it is used have the shares that its classes have there.
    keys = {**earlier, **promises, "class_shares": (), "inner": inner.to_dict()}
    return Spec[Predictor](own.family, Calibrated.short_name, keys, own.path).checked()
