"""Lists the documented API, a fact on each line: `python -m tests.stored.public_api`.

`public_api.txt` is its output. A line may leave that file only with a step in `CHANGELOG.md`.
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from pathlib import Path

from ensmix import cli

_ROOT = Path(__file__).parents[2]
_KEYS = _ROOT / "docs/keys.md"  # Another test holds it equal to the code.
_MANUAL = "".join(
    page.read_text("utf-8")
    for page in (_ROOT / "README.md", *_ROOT.glob("docs/*.md"))
    if page.name not in ("code.md", "keys.md")
)
_MODULES = re.findall(r"^\| `(ensmix[\w.]*)` \|", _MANUAL, re.MULTILINE)
_NAMES_IN_CODE = set(
    re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", _MANUAL, re.DOTALL)))
)


def facts():
    return [*_of_python(), *_of_commands(), *_of_config()]


def _of_python():
    for name in _MODULES:
        module = importlib.import_module(name)
        for public in module.__all__:
            yield from _of_object(f"{name}.{public}", getattr(module, public))


def _of_object(path, thing):
    yield path
    if inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith("ensmix")]
        names = {name for base in own for name in vars(base) if name[0] != "_"}
        for name in sorted(names):
            member = inspect.getattr_static(thing, name)
            if inspect.isfunction(member) and member.__module__.startswith("ensmix"):
                yield from _of_object(f"{path}.{name}", member)
            else:
                yield f"{path}.{name}"
        if dataclasses.is_dataclass(thing):
            yield from (
                f"{path}.{f.name}" for f in dataclasses.fields(thing) if f.name not in names
            )
    elif callable(thing):
        yield from _of_arguments(path, thing)


def _of_arguments(path, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name not in ("self", "parent"):
            place = "keyword" if argument.kind is argument.KEYWORD_ONLY else f"position {position}"
            yield f"{path}({argument.name}): {place}"
            if argument.default is not argument.empty:
                yield f"{path}({argument.name}): optional"


def _of_commands():
    (commands,) = (
        a for a in cli.make_parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    for name, parser in commands.choices.items():
        for action in parser._actions:
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"ensmix {name} {flag}" + (" (required)" if action.required else "")


def _of_config():
    heading = ""
    for line in _KEYS.read_text("utf-8").splitlines():
        if line.startswith("#"):
            yield f"config: {(heading := line.strip('# `'))}"
        elif key := re.match(r"\| `([\w.]+)` \| (.*?) \|", line):
            yield f"config: {heading}: {key[1]} = {key[2].strip('`')}"


def _is_documented(fact):
    """Of a public class, only the members that the manual shows are."""
    member = re.match(r"ensmix[\w.]*\.[A-Z]\w*\.(\w+)", fact)
    return member is None or member[1] in _NAMES_IN_CODE


if __name__ == "__main__":
    print(*filter(_is_documented, facts()), sep="\n")
