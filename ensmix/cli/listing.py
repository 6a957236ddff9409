"""List the experiments that ship with ensmix."""

import argparse
from collections.abc import Mapping

from ensmix import catalogue
from ensmix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give one of these names to `ensmix train --config`."


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    if overrides:
        raise InputError("`ensmix list` has no config. Leave out --config.KEY.")
    experiments = catalogue.shipped_experiments()
    width = max(map(len, experiments))
    for name, path in experiments.items():
        print(f"{name:<{width}}  {catalogue.description(path)}")
