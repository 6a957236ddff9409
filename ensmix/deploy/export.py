"""Writes a model as one folder that can be shipped, with its model card."""

import contextlib
import dataclasses
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import EncodingError, InputError, writing_to
from ensmix.data.images.fingerprints import Fingerprints
from ensmix.deploy.portable import as_jax_export, as_onnx
from ensmix.encoders.dinov2 import DINOv2, DINOv2Int8
from ensmix.evaluation.evaluate import load_own_data, with_encoding
from ensmix.evaluation.scoring import ScoringPlan, caching_inference, fit_predictor, score
from ensmix.io.console import logger
from ensmix.io.paths import PathLike, as_path, in_bucket, is_staging, remove_abandoned, staging_in
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.base import FittedPredictor
from ensmix.report import html, tabulate
from ensmix.report.promises import Decision, cautions
from ensmix.report.sheet import as_markdown, escape_markdown
from ensmix.report.verdict import verdict
from ensmix.runs.folder import RunFolder, model_files
from ensmix.runs.run import Run, load_run
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.stored import names
from ensmix.stored.anonymous import anonymous_record, anonymous_results
from ensmix.stored.record import RunRecord
from ensmix.stored.results import Results


def export(
    run: PathLike,
    out: PathLike,
    *,
    onnx: bool = True,
    int8: bool = False,
    encoding: str | None = None,
    trust_code: bool = False,
) -> Path:
    """Writes the model of a finished run into the new or empty folder `out`, and returns that.

    Args:
        run: A finished run, or its folder.
        out: A new or empty folder.
        onnx: Whether to include an ONNX file.
        int8: Makes a frozen DINOv2 faster and a little less exact, and fits the promises again.
        encoding: For `int8`, the encoding of the run's table, if the run did not store it.
        trust_code: Whether the run may import code that lies in its own folder.
    """
    target, finished = validate_target(out), load_run(run, trust_code=trust_code)
    model = finished.record, finished.predictor, finished.results
    model = _quantise(finished, encoding) if int8 else model
    write_export(*model, finished.folder.read_fingerprints(), target, onnx=onnx)
    return target


def validate_target(out: PathLike) -> Path:
    target = as_path(out)
    if in_bucket(target):
        raise InputError(f"An export is written to a disk, not to {target}. Copy it afterwards.")
    with writing_to(target):
        # The root of an empty Linux disk holds lost+found.
        held = (p for p in target.glob("*") if not is_staging(p) and p.name != "lost+found")
        if target.is_file() or any(held):
            raise InputError(f"{target} is taken. Choose a new folder, or delete that one.")
    return target.resolve()


def write_export(
    record: RunRecord,
    predictor: FittedPredictor,
    results: Results,
    fingerprints: Fingerprints,
    target: Path,
    *,
    onnx: bool,
) -> None:
    _check_no_pictures(record, predictor)
    results = anonymous_results(results, record, for_export=True)
    record = anonymous_record(record, for_export=True)
    data, model = record.dataset, predictor.model
    files: dict[str, Any] = model_files(record, predictor.state) | {
        names.WEIGHTS: model.variables,
        names.JAX_EXPORT: as_jax_export(predictor, data),
        names.FINGERPRINTS: vars(fingerprints) | {"units": np.array([], str)},
        names.RESULTS: results,
        "README.md": _model_card(record, results, has_onnx=onnx),
    }
    if model.encoder is not None:
        files[names.ENCODER_WEIGHTS] = model.encoder.as_arrays()
    if onnx:
        from onnx.checker import check_model  # ONNX is slow to import.

        files[names.ONNX] = as_onnx(predictor, data)
        check_model(files[names.ONNX])
    with _staged_folder(target) as path:
        RunFolder(path).write(files)
        RunFolder(path).write_description(_description(data, predictor.safeguards))


def _check_no_pictures(record: RunRecord, predictor: FittedPredictor) -> None:
    name = record.config["data"]["name"]
    is_users = record.dataset.is_of_photos or ":" in name or name == "arrays"
    for part in predictor.predictor.parts():
        if part.keeps_examples and is_users:
            raise InputError(
                f"{type(part).__name__} predicts with some of your own images, and an export holds "
                "none. Predict with the run itself, or export a run with another predictor."
            )


@contextlib.contextmanager
def _staged_folder(target: Path) -> Iterator[Path]:
    """Yields a staging folder, whose content then moves to `target`.

    A `target` that exists is filled and not replaced, since it may be a mount point.
    """
    exists = target.exists()
    with writing_to(target), staging_in(target if exists else target.parent) as staging:
        (made := staging / "model").mkdir()
        yield made
        if not exists:
            made.rename(target)
            return
        remove_abandoned(target.parent)
        # Nothing opens the export before it has its results.
        for file in sorted(made.iterdir(), key=lambda file: file.name == names.RESULTS):
            file.rename(target / file.name)


def _description(data: DatasetInfo, safeguards: Safeguards | None) -> dict[str, Any]:
    resize = "centre square" if data.cropped else "stretch"
    return {
        "class_names": data.class_names,
        "preprocessing": {
            "input_shape": data.input_shape,
            "input_dtype": data.input_dtype,
            **({"resize": resize, "filter": "bicubic"} if len(data.input_shape) == 3 else {}),
            **({} if isinstance(data.levels, str) else {"black_and_white": data.levels}),
            "normalised_inside_by": dataclasses.asdict(data.preprocess),
        },
        "calibration": safeguards and safeguards.as_json(),
    }


def _model_card(record: RunRecord, results: Mapping[str, Any], *, has_onnx: bool) -> str:
    data = record.dataset
    return html.page(
        "card.md",
        config=record.config,
        data=data,
        results=results,
        verdict=verdict(results, data.class_names, data.group_names),
        decision=Decision.of(results),
        cautions=[*cautions(results, data.class_names)],
        measures=as_markdown(tabulate.every_measure(results["test"])),
        has_onnx=has_onnx,
        text=escape_markdown,
    )


def _quantise(run: Run, encoding: str | None) -> tuple[RunRecord, FittedPredictor, Results]:
    """Puts in the 8-bit encoder. The heads stay, and all that came after them is fitted again."""
    model = run.model
    if run.experiment.encoder.name != DINOv2.short_name or run.folder.is_export:
        raise InputError(
            "`int8` is for a run with a frozen DINOv2, as `fit` makes by default, whose images are "
            "still in place. Give such a run, or leave out `int8`."
        )
    assert model.encoder is not None
    experiment = run.experiment.changed({"encoder.name": DINOv2Int8.short_name})
    model = model.replace(encoder=model.encoder.replace(encoder=experiment.make_encoder()))
    try:
        dataset = load_own_data(run, with_encoding(run.experiment, encoding))
    except EncodingError:
        raise
    except InputError as error:
        raise InputError(
            f"`int8` needs the run's own images, which have changed, or are no longer at "
            f"{run.experiment.data.keys.get('path')}. Leave out `int8`, or run `ensmix fit DATA "
            f"--update {shlex.quote(str(run.workdir))}` and export the new run."
        ) from error
    logger.info("Encoding the run's images in 8 bits, to fit its promises again.")
    plan = ScoringPlan(experiment, dataset, caching_inference(experiment, Devices.first()))
    splits = FittingSplits(dataset.splits, plan.inference, run.folder.read_folds())
    predictor = fit_predictor(experiment, model, splits)
    results = score(plan, predictor, run.results["cost"]["train_seconds"], splits).results
    now, before = (figures["test"]["ensemble"]["accuracy"] for figures in (results, run.results))
    logger.info(
        f"In 8 bits it is right on {now:.1%} of the test images, and the run on {before:.1%}."
    )
    return dataclasses.replace(run.record, config=experiment.to_dict()), predictor, results
