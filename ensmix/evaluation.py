"""Scores a trained run again, with another predictor or on other data."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ensmix import build, registry
from ensmix.config import identity
from ensmix.config.loading import checked_config
from ensmix.config.overrides import overridden
from ensmix.console import say
from ensmix.data.loading import checked_split, load_dataset
from ensmix.data.npz import read_npz
from ensmix.data.splits import subset
from ensmix.dataset import Dataset, Split
from ensmix.errors import InputError
from ensmix.paths import PathLike, absolute, as_path
from ensmix.run import final_model
from ensmix.runtime.compilation_cache import enable_compilation_cache
from ensmix.runtime.devices import Devices
from ensmix.runtime.folder import RunFolder
from ensmix.runtime.memory import explaining_exhaustion
from ensmix.runtime.record import RunRecord
from ensmix.runtime.tuning import keep_freed_memory
from ensmix.scoring import Scorer
from ensmix.workdir import check_same_data, read_finished, read_record

_LONGEST_NAME = 80


@dataclasses.dataclass(frozen=True)
class Evaluation:
    workdir: Path
    results: dict[str, Any]
    """The content of its `results.json`."""


def evaluate(
    workdir: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: PathLike | None = None,
    name: str | None = None,
) -> Evaluation:
    """Scores the run in `workdir`, into its folder `evaluations/NAME`.

    Args:
        workdir: The folder of a finished run.
        overrides: Values by dotted key, for keys that do not affect training.
        data: The name of a data source, an `.npz` of images and labels, or a folder in the layout
            of CIFAR-10-C. By default, the run's own data.
        name: By default, one made of what differs from the run.
    """
    run = RunFolder(as_path(workdir))
    stored, overrides = read_finished(run)[0].config, dict(overrides or {})
    name = _checked_name(name) if name else _default_name(overrides, data)
    implied: dict[str, Any] = {"runtime.devices": None}  # It may have trained on other devices.
    if data is not None and Path(data).expanduser().is_dir():
        implied |= {"shift.source": "published", "shift.dir": Path(data).expanduser().absolute()}
        implied["shift.size"], data = None, None
    elif data is not None:
        implied["data.test_size"] = None
        if stored["shift"]["source"] == "published":  # Those are not corruptions of this data.
            implied |= {"shift.source": "none", "shift.dir": None}
    config = checked_config(overridden(stored, implied | overrides))
    if data is not None or config["predictor"] != checked_config(stored)["predictor"]:
        config["paper"] = {}  # Its values are for the run's own predictor and data.
    if data is not None and config["probe"]["enabled"]:
        say("With --data, the probe leaves out its out-of-domain figures.")
    return evaluate_as(run, config, name, None if data is None else str(data))


def evaluate_as(
    run: RunFolder, config: Mapping[str, Any], name: str, data: str | None = None
) -> Evaluation:
    """Scores `run` as `config` says, which must be the same experiment."""
    trained, _ = read_finished(run)
    if changed := identity.differences(trained.config, config):
        raise InputError(
            f"These keys would change the training: {'; '.join(changed)}. An evaluation may set "
            "predictor, shift, probe, evaluate, runtime, data.dir and data.test_size."
        )
    keep_freed_memory()
    enable_compilation_cache()
    record = dataclasses.replace(trained, config=config)
    devices = Devices.first(config["runtime"]["devices"])
    model = final_model(run, record, devices)

    same_predictor = checked_config(trained.config)["predictor"] == config["predictor"]
    own = functools.cache(lambda: _own_data(run, record))  # Read only if it is needed.
    dataset = (
        own() if data is None else Dataset({"test": _other_split(data, record)}, record.dataset)
    )
    scorer = Scorer.prepare(record, devices, dataset, Path(data).name if data else "")

    folder = run.evaluation(name)
    with folder.locked(), explaining_exhaustion():
        _check_same_evaluation(folder, scorer)
        say(f"Evaluating {run.path} on {scorer.data_name}, into {folder.path}.")
        state = run.read_predictor_state() if same_predictor else scorer.fit_predictor(model, own())
        folder.write_config(record.to_json(devices))
        scorer.write(folder, model, state, run.read_history())
    return Evaluation(absolute(folder.path), read_finished(folder)[1])


def _own_data(run: RunFolder, record: RunRecord) -> Dataset:
    source = build.component(record.config, "data")
    dataset = load_dataset(source, needs_validation="validation" in record.dataset.counts)
    check_same_data(run, record, dataclasses.replace(record, dataset=dataset.info))
    return dataset


def _other_split(data: str, record: RunRecord) -> Split:
    section, info = record.config["data"], record.dataset
    if data in registry.built_in("data") or re.fullmatch(r"[\w.]+:\w+", data):
        shared = {key: section[key] for key in ("dir", "in_domain_classes")}
        source = build.component({"data": {"name": data, **shared}}, "data")
        other = load_dataset(source, needs_validation=False)
        if other.info.class_names != info.class_names:
            raise InputError(
                f"{data} has other classes than {section['name']}, which the run was trained on. "
                "Give data with the same classes, in the same order."
            )
        split = other.splits["test"]
    elif (path := Path(data).expanduser()).exists():
        split = checked_split(read_npz(path), len(info.class_names), str(path))
    else:
        raise InputError(
            f"There is no file, folder or data source {data}. Give an .npz, a folder like "
            f"CIFAR-10-C, module:Class, or one of {', '.join(sorted(registry.built_in('data')))}."
        )
    if split.inputs.shape[1:] != info.input_shape:
        raise InputError(
            f"{data} has inputs of shape {split.inputs.shape[1:]}, but the run takes "
            f"{info.input_shape}. Resize them."
        )
    # Its groups, if any, are not those that the run names.
    return subset(Split(split.inputs, split.labels), section["test_size"], section["seed"])


def _check_same_evaluation(folder: RunFolder, scorer: Scorer) -> None:
    """An evaluation may be redone, but never replaces a different one."""
    earlier, results = read_record(folder), folder.read_results()
    if earlier is None or results is None:
        return
    changed = identity.evaluation_differences(earlier.config, scorer.record.config)
    if changed or results["data"] != scorer.data:
        raise InputError(
            f"{folder.path} holds another evaluation: {'; '.join(changed) or 'its data differs'}. "
            "Choose another --name, or delete that folder."
        )


def _default_name(overrides: Mapping[str, Any], data: PathLike | None) -> str:
    parts = [] if data is None else [Path(data).absolute().stem]
    for key, value in sorted(overrides.items(), key=lambda item: item[0].removesuffix(".name")):
        if key.partition(".")[0] not in ("runtime", "evaluate") and key != "data.dir":
            parts.append(
                str(value) if key.endswith(".name") else f"{key.rpartition('.')[2]}={value}"
            )
    name = re.sub(r"[^\w.=-]+", "_", "-".join(parts)).lstrip(".-") or "default"
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{identity.fingerprint({'name': name})}"
    return name


def _checked_name(name: str) -> str:
    if Path(name).name != name or name == "..":
        raise InputError(f"--name {name} is a path. Give a plain name for the evaluation's folder.")
    return name
