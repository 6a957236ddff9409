"""Write keys.md, beside this file, from the fields of the components and their docstrings."""

import ast
import dataclasses
import inspect
import itertools
import textwrap
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensmix.augment import Gate
from ensmix.config.schema import TopLevel, fixed_sections
from ensmix.config.spec import DEFAULTS, FAMILIES, built_in
from ensmix.config.values import config_fields
from ensmix.predictors import Wrapper

PAGE = Path(__file__).with_name("keys.md")

_INTRODUCTION = """\
# Every config key

`python docs/write_keys.py` writes this page from the code. The defaults are the components' own;
experiment files change many, and a run's `config.json` has the values that it used.
[Experiments](experiments.md) says how to set a key."""
_HEADER = ("| key | default | takes | meaning |", "|---|---|---|---|")
_WORDS = {int: "integer", float: "number", bool: "true or false", str: "text", dict: "section"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def page() -> str:
    parts = [_INTRODUCTION, "## The run", _table({"": TopLevel} | fixed_sections())]
    for family, base in FAMILIES.items():
        if family not in ("sampler", "mixer", "evaluator"):
            parts += _family(family, base)
    return "\n\n".join(filter(None, parts)) + "\n"


def _family(family: str, base: type) -> Iterator[str]:
    yield f"## `{family}`"
    if family == "augment":
        yield "`augment.chain` lists the augmentations, in order. By default it is empty."
    else:
        default = DEFAULTS[family]
        yield f"`{family}.name` chooses one of those below. By default it is `{default}`."
    yield _table({family: base})
    for name, cls in sorted(built_in(family).items()):
        yield f"### `{name}`"
        yield inspect.cleandoc(_class_docstring(cls))
        if issubclass(cls, Wrapper):
            yield f"It wraps the predictor under `{family}.inner`."
        if issubclass(cls, Gate):
            yield f"`augment.{name}.mixer` names its mixer. By default it is `mixup`."
        parent = next((c for c in cls.__mro__[1:] if "short_name" in vars(c)), base)
        if parent is not base:
            yield f"It also has the keys of `{vars(parent)['short_name']}`."
        yield _table({f"augment.{name}" if family == "augment" else family: cls}, beyond=parent)


def _table(sections: Mapping[str, type], beyond: type | None = None) -> str:
    """Without the keys that `beyond` has with the same default."""
    shared = {key: field.default for key, field in config_fields(beyond).items()} if beyond else {}
    rows = []
    for section, cls in sections.items():
        meanings, hints = _meanings(cls), typing.get_type_hints(cls, include_extras=True)
        for key, field in config_fields(cls).items():
            if key not in shared or shared[key] != field.default:
                name = f"{section}.{key}".removeprefix(".")
                cells = f"`{name}`", _default(field), _in_words(hints[key]), meanings[key]
                rows.append(f"| {' | '.join(cells)} |")
    return "\n".join([*_HEADER, *rows]) if rows else ""


def _definition(cls: type) -> ast.ClassDef:
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    assert isinstance(node, ast.ClassDef)
    return node


def _class_docstring(cls: type) -> str:
    """The class's own, or else its module's. A dataclass makes one up if it has none."""
    return ast.get_docstring(_definition(cls)) or inspect.getdoc(inspect.getmodule(cls)) or ""


def _meanings(cls: type) -> dict[str, str]:
    found = {}
    for owner in (c for c in reversed(cls.__mro__) if c.__module__.startswith("ensmix")):
        for pair in itertools.pairwise(_definition(owner).body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = " ".join(text.split())
    return found


def _default(field: dataclasses.Field) -> str:
    if field.default is dataclasses.MISSING:
        return "required" if field.default_factory is dataclasses.MISSING else "empty"
    return f"`{field.default:.4g}`" if isinstance(field.default, float) else f"`{field.default}`"


def _in_words(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        bounds = (
            f"{sign} {getattr(rule, name):,}"
            for rule in parts[1:]
            for name, sign in _BOUNDS.items()
            if getattr(rule, name, None) is not None
        )
        return f"{_in_words(parts[0])} {', '.join(bounds)}".strip()
    if origin is typing.Literal:
        return ", ".join(f"`{choice}`" for choice in parts)
    if origin in (typing.Union, types.UnionType):
        return ", or ".join(map(_in_words, parts))
    if origin is tuple:
        if parts[-1] is not ... and typing.get_origin(parts[0]) is tuple:
            return f"{len(parts)} lists of {len(typing.get_args(parts[0]))} numbers"
        return f"list of {_in_words(parts[0])}"
    return "`None`" if hint is type(None) else _WORDS[origin or hint]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
