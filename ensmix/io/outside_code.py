"""Keeps a run's folder, which may be someone else's, from running code that lies in it."""

import contextlib
import contextvars
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from ensmix.core.errors import InputError
from ensmix.io.console import logger

_is_trusted = contextvars.ContextVar("is_trusted", default=False)


@contextlib.contextmanager
def trusting(trust_code: bool) -> Iterator[None]:
    """Lets the runs opened in this block import code from their own folders, if `trust_code`."""
    token = _is_trusted.set(trust_code or _is_trusted.get())
    try:
        yield
    finally:
        _is_trusted.reset(token)


def import_module(module: str) -> ModuleType:
    """Imports the module, and logs its file before any of it runs."""
    if module not in sys.modules and (files := _files(module)):
        logger.info(f"Importing {module} from {files[-1]}.")
    return importlib.import_module(module)


def check_trusted(modules: Iterable[str], folder: Path) -> None:
    """Refuses the modules that lie in `folder` or, if it is trusted, imports them.

    A module that is already imported can run nothing new, so trust is needed only once.
    """
    folder = folder.resolve()
    for module in sorted(set(modules) - set(sys.modules)):
        root, files = None, _files(module)
        if not files:  # The folder may still hold it: as `net`, or `RUN.net`.
            root = folder.parent if module.startswith(f"{folder.name}.") else folder
            files = _files(module, [str(root)])
        if not (inside := [file for file in files if _lies_in(file, folder)]):
            continue
        if not _is_trusted.get():
            raise InputError(
                f"The config.json of {folder} would run the code in {inside[-1]}. Read that, and "
                "if you trust it, give `trust_code=True`."
            )
        if root:
            sys.path.append(str(root))
        try:
            import_module(module)
        except (ImportError, SyntaxError) as error:
            raise InputError(f"Cannot import {inside[-1]}: {error}. Mend that first.") from error


def specs_of(module: str, roots: Sequence[str] | None = None) -> list[ModuleSpec | None]:
    """Returns the spec of each part of a dotted name. Unlike `find_spec`, it imports nothing."""
    first, *others = module.split(".")
    try:
        spec = PathFinder.find_spec(first, roots) if roots else importlib.util.find_spec(first)
    except ValueError:  # An empty name, or a module that was made in memory.
        return [None]
    specs = [spec]
    for part in others:
        within = list(spec.submodule_search_locations or ()) if spec else []
        specs.append(spec := PathFinder.find_spec(part, within))
    return specs


def _files(module: str, roots: Sequence[str] | None = None) -> list[Path]:
    """Returns the files that importing `module` would run, from the outermost package in."""
    specs = specs_of(module, roots)
    return [Path(spec.origin) for spec in specs if spec and spec.origin and spec.has_location]


def _lies_in(file: Path, folder: Path) -> bool:
    """Returns whether `file` is in `folder`, counting links into the folder or out of it."""
    return any(place.resolve().is_relative_to(folder) for place in (file, *file.parents))
