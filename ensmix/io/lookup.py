"""Finds a component's class, or a shipped experiment, by its name.

A built-in component is found by its `short_name`, in any module of its base class's package, so
adding one takes only its own file. Any other is named `module:Class`.
"""

import ast
import dataclasses
import functools
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ensmix.core.errors import InputError, nearest
from ensmix.io import outside_code

_PACKAGE = Path(__file__).resolve().parents[1]


def resolve(
    base: type, family: str, name: str, adapted: Callable[[Any], Any] = lambda c: c
) -> type:
    """Returns the named subclass of `base`. `adapted` may make one from another kind of class."""
    if ":" in name:
        return _check_component(adapted(_import_class(family, name)), base, family, name)
    known = built_in(base)
    if name not in known:
        raise InputError(
            f"Unknown {family} {name!r}. Did you mean {nearest(name, known)!r}? "
            f"The choices are {', '.join(sorted(known))}, or module:Class for your own."
        )
    return known[name]


@functools.cache
def built_in(base: type) -> dict[str, type]:
    package = importlib.import_module(base.__module__.rpartition(".")[0])
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return {
        vars(member)["short_name"]: member
        for module in modules
        for member in vars(importlib.import_module(module.name)).values()
        if isinstance(member, type) and issubclass(member, base) and "short_name" in vars(member)
    }


def _import_class(family: str, name: str) -> Any:
    module_name, _, class_name = name.partition(":")
    try:
        module = outside_code.import_module(module_name)
    except (ImportError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot import the {family} {name}: {error}. The module must be installed, "
            "beside the experiment file, in the current folder or on PYTHONPATH."
        ) from error
    if not hasattr(module, class_name):
        guess = nearest(class_name, vars(module))
        raise InputError(f"{module_name} has no class {class_name!r}. Did you mean {guess!r}?")
    return getattr(module, class_name)


def _check_component(component: Any, base: type, family: str, name: str) -> type:
    if not (isinstance(component, type) and issubclass(component, base)):
        package = base.__module__.rpartition(".")[0]
        raise InputError(f"{name} is no {family}. Make it a subclass of {package}.{base.__name__}.")
    if missing := sorted(getattr(component, "__abstractmethods__", ())):
        raise InputError(f"{name} is incomplete. Give it the methods {', '.join(missing)}.")
    fields = {field.name for field in dataclasses.fields(component)}  # type: ignore[arg-type]
    declared = vars(component).get("__annotations__", {})
    if any(key not in fields and "ClassVar" not in str(hint) for key, hint in declared.items()):
        raise InputError(
            f"The fields of {name} cannot be set from a config. "
            "Decorate it with @dataclasses.dataclass(frozen=True, kw_only=True)."
        )
    return component


def shipped_experiments() -> dict[str, Path]:
    """Returns each file by its name, such as "cifar10_be"; one in a subfolder is "folder/name"."""
    in_wheel, in_checkout = _PACKAGE / "experiments", _PACKAGE.parent / "experiments"
    folder = in_wheel if in_wheel.is_dir() else in_checkout
    paths = sorted(folder.rglob("[!_.]*.py"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def description(path: Path) -> str:
    """Returns the first line of the file's docstring, read without running the file."""
    docstring = ast.get_docstring(ast.parse(path.read_bytes())) or ""
    return docstring.partition("\n")[0]
