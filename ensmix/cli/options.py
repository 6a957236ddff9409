"""The options that several commands share."""

import argparse
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ensmix.cli import distributed
from ensmix.core.errors import InputError

_PREFIX = "--config."
_PROMISES = {
    "max_error": ("SHARE", "among the images that are not referred to a person (at first 0.05)"),
    "per_class_error": ("", "promise that error rate within each predicted class too"),
    "catch": ("CLASS=SHARE,...", "at least this share of the class is answered as it, or referred"),
    "protect_rare": ("", "refer an image that may be of a rare class (at first on)"),
    "coverage": ("SHARE", "how often a prediction set holds the true class (at first 0.9)"),
    "per_class": ("", "promise that coverage within each class too"),
}


def add_experiment_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE[:SCALE]",
        help="an experiment file, or a name from `ensmix list`; "
        "SCALE is paper (the default), gpu, cpu, fitted or smoke",
    )
    parser.add_argument(
        "--workdir",
        metavar="RUN",
        help="a folder or gs://BUCKET/FOLDER (default: runs/EXPERIMENT-SCALE-seedN)",
    )
    distributed.add_distributed_arguments(parser)
    parser.epilog = "--config.KEY=VALUE sets any key of the config, as in --config.train.epochs=3."


def add_layout_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how the data is laid out, if that is in doubt")
    group.add_argument("--file-column", metavar="HEADING", help="a table's column of files")
    group.add_argument("--label-column", metavar="HEADING", help="a table's column of labels")
    group.add_argument(
        "--unit-column",
        metavar="HEADING",
        help="a table's column of patients, lots or scenes; none if every image is independent",
    )
    group.add_argument("--images", metavar="FOLDER", help="where a table's images are")
    group.add_argument(
        "--class-level",
        type=int,
        metavar="N",
        help="1 if the outer folders are the classes, 2 if the folders inside them are",
    )
    add_encoding_argument(group)


def add_encoding_argument(parser: Any, of: str = "a table") -> None:
    parser.add_argument(
        "--encoding", metavar="NAME", help=f"of {of}, such as cp1252 (default: UTF-8)"
    )


def given_layout(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the layout options as keyword arguments for `fit`, `evaluate` or `Layout.of`."""
    keys = "file_column", "label_column", "unit_column", "images", "class_level", "encoding"
    return {key: getattr(arguments, key) for key in keys}


def add_retrain_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--retrain",
        action="store_true",
        help="train again where the code of your own components has changed; old runs are kept",
    )


def refuse_overrides(command: str, overrides: Mapping[str, str]) -> None:
    if overrides:
        raise InputError(f"`ensmix {command}` has no config. Leave out --config.KEY.")


def split_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Takes out each `--config.KEY=VALUE` or `--config.KEY VALUE`, which argparse cannot know."""
    others, overrides = [], {}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith(_PREFIX):
            others.append(word)
            continue
        key, equals, value = word.removeprefix(_PREFIX).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise InputError(f"{word} has no value. Write {word}=VALUE.")
        overrides[key] = value
    return others, overrides


def add_promise_arguments(parser: argparse.ArgumentParser) -> Any:
    """Adds the options that `fit` and recalibration share, and returns their group."""
    group = parser.add_argument_group("the promises", "One that is left out stays as it was.")
    for key, (metavar, text) in _PROMISES.items():
        kind: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if metavar:
            kind = {"metavar": metavar, "type": class_shares if "=" in metavar else _parse_share}
        group.add_argument(f"--{key.replace('_', '-')}", help=text, **kind)
    return group


def given_promises(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key in _PROMISES if (value := vars(arguments)[key]) is not None}


def class_shares(text: str) -> dict[str, float]:
    """Parses `cat=0.7,dog=30%`. A name may itself hold commas. An empty text names no class."""
    pairs = re.findall(r"\s*(.+?)\s*=\s*([^,=]+?)\s*(?:,|$)", text)
    if text and not pairs:
        raise argparse.ArgumentTypeError(f"{text} names no share. Write cat=0.7,dog=0.3.")
    return {name: _parse_share(share) for name, share in pairs}


def _parse_share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1. Write 0.9 or 90%.")
    return share
