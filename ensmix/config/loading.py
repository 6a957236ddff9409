"""Reads experiment files."""

import contextlib
import dataclasses
import inspect
import json
import os
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ensmix.config.experiment import Experiment
from ensmix.config.overrides import apply_overrides
from ensmix.config.schema import TopLevel
from ensmix.config.values import to_dicts
from ensmix.core.errors import InputError, nearest
from ensmix.io import outside_code
from ensmix.io.console import logger
from ensmix.io.lookup import shipped_experiments
from ensmix.stored.names import CONFIG
from ensmix.stored.reader import Reader
from ensmix.stored.record import RunRecord


def load_config(
    experiment: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    default_scale: str | None = None,
    trust_code: bool = False,
) -> ConfigDict:
    """Returns the complete, checked and locked config of an experiment.

    Args:
        experiment: A file or the name of a shipped experiment, then ":SCALE" if wanted; or a
            run's `config.json`.
        overrides: Values by dotted key, such as `{"train.epochs": 3}`.
        default_scale: For a file that takes a scale, if `experiment` names none.
        trust_code: Whether a `config.json` may import code that lies in its own folder.
    """
    with outside_code.trusting(trust_code):
        return load_experiment(experiment, overrides, default_scale=default_scale).to_config()


def load_experiment(
    experiment: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    default_scale: str | None = None,
) -> Experiment:
    """Loads as `load_config` does, for code that will not edit the config."""
    name, scale = split_scale(os.fspath(experiment))
    path = _find(name)
    scale = (overrides or {}).get("scale", scale)
    config = _read_stored(path) if path.suffix == ".json" else _run_file(path, scale, default_scale)
    if config.get("name", TopLevel.name) == TopLevel.name:
        config["name"] = path.stem
    if scale is not None:
        config["scale"] = scale
    parsed = Experiment.parse(apply_overrides(config, overrides or {}))
    return dataclasses.replace(parsed, given_keys=frozenset(overrides or ()))


def split_scale(spec: str) -> tuple[str, str | None]:
    name, colon, scale = spec.rpartition(":")
    return (name, scale) if colon and scale.isidentifier() else (spec, None)


def add_folder_to_path(path: Path) -> None:
    """Adds the file's folder to `sys.path`, so that it can import the modules beside it."""
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        if path.suffix != ".json":
            add_folder_to_path(path)
        return path
    shipped = shipped_experiments()
    key = path.as_posix().removeprefix("experiments/").removesuffix(".py")
    for shipped_name, shipped_path in shipped.items():
        if key in (shipped_name, shipped_path.stem):
            if path.suffix == ".py":
                logger.info(
                    f"There is no file {path}; using the experiment that ships as {shipped_name}."
                )
            return shipped_path
    guess = nearest(key, [*shipped, *map(str, path.parent.glob("*.py"))])
    raise InputError(f"There is no config file or experiment {name}. Did you mean {guess}?")


def _read_stored(path: Path) -> dict[str, Any]:
    """Reads the config in a run's `config.json`, under whatever name it was copied."""
    try:
        stored = Reader(path.parent).upgrade(CONFIG, json.loads(path.read_bytes()))
        record = RunRecord.from_json(stored)
        experiment = Experiment.stored(record.config)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a run's config.json. Give one, or a .py file.") from error
    outside_code.check_trusted(record.modules, path.parent)
    return experiment.to_dict()


@contextlib.contextmanager
def explaining_errors_in(path: Path) -> Iterator[None]:
    """Turns whatever a user's file raises into an `InputError` that names the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        reason = " ".join(str(error).split())
        raise InputError(f"Cannot run {where}: {type(error).__name__}: {reason}") from error


def _run_file(path: Path, scale: str | None, default_scale: str | None) -> dict[str, Any]:
    with explaining_errors_in(path):
        get_config = runpy.run_path(str(path)).get("get_config")
        if not callable(get_config):
            raise InputError(f"{path} is no experiment file. Give it a function get_config(scale).")
        if inspect.signature(get_config).parameters:
            config = get_config(scale or default_scale or _default_scale(get_config))
        elif scale is None:
            config = get_config()
        else:
            raise InputError(f"get_config() in {path} takes no scale. Leave out ':{scale}'.")
    if not isinstance(config, ConfigDict | Mapping):
        raise InputError(f"get_config() in {path} returned {config!r}. Make it return the config.")
    return to_dicts(config)


def _default_scale(get_config: Any) -> str:
    default = next(iter(inspect.signature(get_config).parameters.values())).default
    return default if isinstance(default, str) else "paper"
