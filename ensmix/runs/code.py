"""Fingerprints of the user's own code, and what becomes of a run when that code is edited.

The code is read as text, and is never imported here.
"""

import ast
import dataclasses
import functools
import hashlib
import itertools
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensmix.config.experiment import Experiment
from ensmix.config.identity import deciding_keys, training_keys
from ensmix.core.errors import InputError, writing_to
from ensmix.io.console import logger
from ensmix.io.outside_code import specs_of
from ensmix.io.paths import in_bucket
from ensmix.runs.folder import RunFolder
from ensmix.runtime.processes import on_lead
from ensmix.stored.record import Code, RunRecord

_CLASS = re.compile(r"(?!ensmix\.)\w+(\.\w+)*:\w+")
_INSTALLED = {"site-packages", "dist-packages"}
_CHECKOUT = Path(__file__).parents[2]


def classes_in(keys: Mapping[str, Any]) -> list[str]:
    """Lists the config values that have the form `module:Class`, and name no class of ensmix."""
    values = (v for each in keys.values() for v in (each if isinstance(each, list) else [each]))
    return [value for value in values if isinstance(value, str) and _CLASS.fullmatch(value)]


def sources_of(keys: Mapping[str, Any]) -> dict[str, str]:
    """Fingerprints each of the user's classes in `keys` whose source is at hand."""
    return {name: found for name in classes_in(keys) if (found := source_fingerprint(name))}


def source_fingerprint(name: str) -> str | None:
    """Fingerprints the module of `module:Class`, with the user's modules that it imports.

    Returns None if it is not found. Comments and layout do not count. A class that is already
    loaded keeps its first fingerprint, since editing its file does not change what is running.
    """
    module, _, class_name = name.partition(":")
    if isinstance(loaded := getattr(sys.modules.get(module), class_name, None), type):
        return _fingerprint_loaded(module, loaded)
    return _fingerprint(module, None if module == "__main__" else _users_file(module, module))


@functools.cache
def _fingerprint_loaded(module: str, _: type) -> str | None:
    file = getattr(sys.modules[module], "__file__", None)  # A notebook's cells have none.
    return _fingerprint(module, Path(file) if file else None)


def _fingerprint(module: str, its_file: Path | None) -> str | None:
    texts: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = its_file if name == module else _users_file(name, module)
        if name in texts or file is None:
            continue
        try:
            tree = ast.parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError):  # Importing it will say what is wrong.
            continue
        texts[name] = ast.unparse(tree)
        waiting += _imports(tree, name if file.stem == "__init__" else name.rpartition(".")[0])
    if module not in texts:
        return None
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:8]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Yields every imported name that may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield (origin := ".".join(filter(None, [above, node.module])))
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def _users_file(module: str, component: str) -> Path | None:
    """Returns a module's file, or None if it is ensmix's, Python's or an installed package's.

    The package that `component` belongs to counts as the user's, even if it is installed.
    """
    top = module.partition(".")[0]
    is_own = top == component.partition(".")[0]
    if top in ("", "ensmix") or (not is_own and top in sys.stdlib_module_names):
        return None
    spec = specs_of(module)[-1]
    if spec is None or (file := Path(spec.origin or "")).suffix != ".py":
        return None
    return file if is_own or _INSTALLED.isdisjoint(file.parts) else None


def current_code(experiment: Experiment) -> Code:
    return Code(sources_of(deciding_keys(experiment)), _commit(Path.cwd()), _ensmix_commit())


@on_lead
def edited_among(code: Code, keys: Mapping[str, Any]) -> list[str]:
    """Lists the classes among these config values whose source is at hand, and now differs."""
    now = sources_of(keys)
    return [name for name in now if code.sources.get(name, now[name]) != now[name]]


@functools.cache
def _ensmix_commit() -> str | None:
    return _commit(_CHECKOUT) if (_CHECKOUT / ".git").exists() else None


def _commit(folder: Path) -> str | None:
    """Returns the folder's commit, with "-dirty" after it if a tracked file has changed."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        found = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    except OSError:  # There is no git.
        return None
    return found.stdout.strip() or None


def edited_in_training(record: RunRecord) -> list[str]:
    """Lists the classes that would now give other weights."""
    return edited_among(record.code, training_keys(Experiment.stored(record.config)))


def edited_classes(record: RunRecord) -> list[str]:
    """Lists the classes that would now give other weights, or other results."""
    return edited_among(record.code, deciding_keys(Experiment.stored(record.config)))


def resumed_code(earlier: RunRecord, now: Code) -> Code:
    """Names each version that has trained a run, which now goes on from a checkpoint."""
    versions = dict(now.sources)
    for name in edited_in_training(earlier):
        old, new = earlier.code.sources[name], now.sources.get(name)
        versions[name] = old if old.endswith(f"+{new}") else f"{old}+{new}"
        logger.warning(
            f"The code of {name} has changed since this run began, so its weights will be "
            "from both versions, and tables will mark it. To start again, add `retrain=True`."
        )
    return dataclasses.replace(now, sources=versions)


@on_lead
def set_aside(folder: RunFolder) -> None:
    """Frees the folder's name. The run in it is kept, as `NAME-old1` or the next such name."""
    if in_bucket(folder.path):
        raise InputError(f"A bucket cannot rename {folder.path}. Train into another `workdir`.")
    path = folder.path.resolve()
    names = (path.with_name(f"{path.name}-old{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    with folder.locked(), writing_to(path):
        path.rename(kept)
    logger.info(f"The run from the old code is now in {kept}.")
