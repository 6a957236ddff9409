"""Fits a model's temperature, prediction sets and referral threshold to new labelled images."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.config.spec import Spec
from ensmix.core.dataset import Dataset
from ensmix.core.errors import InputError, some_of
from ensmix.core.model import Model
from ensmix.data.images.edges import edges_of, is_fixed_camera
from ensmix.data.images.listing import Layout
from ensmix.deploy.export import validate_target, write_export
from ensmix.evaluation.other_data import other_data
from ensmix.evaluation.scoring import ScoringPlan, score
from ensmix.io.paths import PathLike
from ensmix.metrics.bursts import find_look_alikes
from ensmix.metrics.promises import given, in_class_order
from ensmix.metrics.protection import FEWEST_OF_A_RARE_CLASS
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors import Predictor
from ensmix.predictors.base import Calibrator, uncalibrated
from ensmix.predictors.calibrated import Calibrated
from ensmix.runs.run import load_run, make_inference
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.inference import Inference
from ensmix.runtime.vector_cache import VectorCache


def recalibrate(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    max_error: float | None = None,
    per_class_error: bool | None = None,
    catch: Mapping[str, float] | None = None,
    protect_rare: bool | None = None,
    coverage: float | None = None,
    per_class: bool | None = None,
    onnx: bool = True,
    file_column: str | None = None,
    label_column: str | None = None,
    unit_column: str | None = None,
    images: PathLike | None = None,
    class_level: int | None = None,
    encoding: str | None = None,
    trust_code: bool = False,
) -> Path:
    """Writes a new export with the same weights, and returns its folder.

    Args:
        model: The folder of a run or an export.
        data: Labelled images, in any form that `evaluate` takes. Any that it was trained on are
            left out.
        out: A new or empty folder.
        max_error, per_class_error, catch, protect_rare, coverage, per_class: As for `fit`; by
            default, the model's own.
        file_column, label_column, unit_column, images, class_level, encoding: How to read `data`,
            as for `fit`.
        trust_code: Whether the model may import code that lies in its own folder.
    """
    if not isinstance(data, str | os.PathLike):
        raise InputError("Give the labelled images as a path: a folder, a CSV or an .npz.")
    target, run = validate_target(out), load_run(model, trust_code=trust_code)
    promises = given(
        max_error=max_error,
        per_class_error=per_class_error,
        catch=None if catch is None else in_class_order("catch", catch, run.class_names),
        protect_rare=protect_rare,
        coverage=coverage,
        per_class=per_class,
    )
    for key, default in run.record.changed_defaults.items():
        if key.startswith("predictor."):
            promises.setdefault(key.rpartition(".")[2], default.new)
    spec = _with_calibrated_stage(run.experiment.predictor, promises)
    experiment = dataclasses.replace(run.experiment, predictor=spec)

    layout = Layout.of(file_column, label_column, images, class_level, encoding, unit_column)
    inference = make_inference(experiment, Devices.first())
    inference = dataclasses.replace(inference, cache=VectorCache(None))
    dataset = other_data(str(data), experiment, run, layout, to_calibrate=True)
    dataset = _with_look_alikes(dataset, run.model, inference, layout)
    split, before = dataset.splits["test"], run.predictor.safeguards
    stage = experiment.make_predictor()
    assert isinstance(stage, Calibrated)
    if before is not None:
        stage = dataclasses.replace(stage, rare=tuple(np.flatnonzero(before.is_rare).tolist()))
    splits = FittingSplits({"calibration": split}, inference)
    predictor = stage.bind(run.model, stage.after(uncalibrated(run.predictor), splits, split))
    _check_still_protected(before, predictor.safeguards, run.class_names)

    plan = ScoringPlan(experiment, dataset, inference, Path(data).absolute().name)
    results = score(plan, predictor, run.results["cost"]["train_seconds"], splits).results
    results["is_calibration_data"] = True
    counts = run.data.counts | {"calibration": len(split)}
    record = dataclasses.replace(
        run.record,
        config=experiment.to_dict(),
        dataset=dataclasses.replace(dataset.info, counts=counts, warnings=run.data.warnings),
        changed_defaults={},
    )
    write_export(record, predictor, results, run.folder.read_fingerprints(), target, onnx=onnx)
    return target


def _with_look_alikes(
    dataset: Dataset, model: Model, inference: Inference, layout: Layout
) -> Dataset:
    """Makes one unit of the near-copies and of each burst, if the model has an encoder to tell."""
    split, bursts = dataset.splits["test"], None
    if model.encoder is not None and split.units is not None:
        may_have_bursts = not (layout.has_no_units or is_fixed_camera(edges_of(split.inputs)))
        vectors = inference.vectors(model, split.inputs)
        units, bursts = find_look_alikes(
            vectors, split.labels, split.units, may_have_bursts=may_have_bursts
        )
        split = dataclasses.replace(split, units=units)
    return Dataset({"test": split}, dataclasses.replace(dataset.info, bursts=bursts))


def _check_still_protected(
    before: Safeguards | None, now: Safeguards | None, names: Sequence[str]
) -> None:
    if before is None or now is None:
        return
    is_lost = now.is_rare & (before.expected_misses < 1) & (now.expected_misses == 1)
    if lost := [f"{names[c]} ({now.class_units[c]})" for c in np.flatnonzero(is_lost).tolist()]:
        raise InputError(
            f"The model protects rare classes, and these images have too few independent ones of "
            f"{some_of(lost)} to go on doing so. Give at least {FEWEST_OF_A_RARE_CLASS} of each "
            "or, to give that protection up, `protect_rare=False`."
        )


def _with_calibrated_stage(own: Spec[Predictor], promises: Mapping[str, Any]) -> Spec[Predictor]:
    """Returns the predictor with a `Calibrated` stage, in place of any calibrator it ends with."""
    parts = list(own.parts())
    inner = parts[1] if issubclass(own.cls, Calibrator) else own
    earlier = next((part.keys for part in parts if issubclass(part.cls, Calibrated)), {})
    # Images from where it is used have the shares that its classes have there.
    keys = {**earlier, **promises, "class_shares": (), "inner": inner.to_dict()}
    return Spec[Predictor](own.family, Calibrated.short_name, keys, own.path).checked()
