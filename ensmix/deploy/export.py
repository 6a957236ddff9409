"""Writes a model as one folder that can be shipped."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensmix.config.experiment import Experiment
from ensmix.config.record import RunRecord
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError, writing_to
from ensmix.deploy.card import model_card
from ensmix.deploy.int8 import in_eight_bits
from ensmix.deploy.portable import as_jax_export, as_onnx
from ensmix.io.model_files import HUB
from ensmix.io.paths import PathLike, as_path, in_bucket
from ensmix.io.staging import is_staging, remove_abandoned, staging_in
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.base import Bound
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import ENCODER_WEIGHTS, JAX_EXPORT, ONNX, WEIGHTS
from ensmix.runs.run import load_run
from ensmix.runtime.devices import Devices


def export(
    run: PathLike, out: PathLike, *, onnx: bool = True, int8: bool = False, trust_code: bool = False
) -> Path:
    """Writes the model of a finished run into the new or empty folder `out`, and returns that.

    `int8` makes a frozen DINOv2 faster and a little less exact, and fits the promises again.
    `trust_code` lets the run import code that lies in its own folder.
    """
    target, finished = checked_target(out), load_run(run, trust_code=trust_code)
    as_it_is = finished.record, finished.predictor, finished.results
    write_export(*in_eight_bits(finished) if int8 else as_it_is, target, onnx=onnx)
    return target


def checked_target(out: PathLike) -> Path:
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
    record: RunRecord, predictor: Bound, results: Mapping[str, Any], target: Path, *, onnx: bool
) -> None:
    record, data, model = _without_paths(record), record.dataset, predictor.model
    files = {JAX_EXPORT: as_jax_export(predictor, data)}
    if onnx:
        from onnx.checker import check_model

        files[ONNX] = as_onnx(predictor, data)
        check_model(files[ONNX])

    with _appearing_whole(target) as path:
        folder = RunFolder(path)
        folder.write_record(record, Devices.first())
        folder.write_weights(WEIGHTS, model.variables)
        if model.encoder is not None:
            folder.write_weights(ENCODER_WEIGHTS, model.encoder.as_arrays())
        folder.write_predictor_state(predictor.state)
        folder.write_results(results)
        for name, content in files.items():
            (path / name).write_bytes(content)
        (path / "README.md").write_bytes(model_card(record, results, has_onnx=onnx).encode())
        folder.write_description(_description(data, predictor.safeguards))


@contextlib.contextmanager
def _appearing_whole(target: Path) -> Iterator[Path]:
    """A folder that exists already is filled: it may be a mount point, which cannot be replaced."""
    exists = target.exists()
    with writing_to(target), staging_in(target if exists else target.parent) as staging:
        (made := staging / "model").mkdir()
        yield made
        if not exists:
            made.rename(target)
            return
        remove_abandoned(target.parent)
        # Nothing opens the export before it has its results.
        for file in sorted(made.iterdir(), key=lambda file: file.name == "results.json"):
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


def _without_paths(record: RunRecord) -> RunRecord:
    """An export does not tell where its maker keeps things, or what the files were called."""
    config = record.experiment.to_dict()
    for section, key in (
        ("data", "dir"),
        ("data", "path"),
        ("data", "images"),
        ("encoder", "weights"),
        ("shift", "dir"),
        ("train", "start_from"),
    ):
        if isinstance(path := config[section].get(key), str) and not path.startswith(HUB):
            config[section][key] = None if key == "dir" else Path(path).name
    config["ood"]["data"] = ()
    dataset = dataclasses.replace(record.dataset, notes=())
    return dataclasses.replace(record, experiment=Experiment.stored(config), dataset=dataset)
