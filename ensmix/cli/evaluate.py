"""Score a trained run with another predictor, or on other data."""

import argparse
from collections.abc import Mapping

from ensmix.cli import distributed
from ensmix.cli.results import print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder of a finished run")
    parser.add_argument(
        "--data",
        help="a data source, an .npz of images and labels, or a folder in the layout of "
        "CIFAR-10-C (default: the run's own data)",
    )
    parser.add_argument(
        "--name", help="results go to RUN/evaluations/NAME (default: made of what you change)"
    )
    distributed.add_arguments(parser)
    parser.epilog = (
        "--config.KEY=VALUE sets a key that does not affect training, as in "
        "--config.predictor.name=temperature or --config.shift.source=generated."
    )


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from ensmix.evaluation import evaluate

    done = evaluate(arguments.run, overrides, data=arguments.data, name=arguments.name)
    print_results(done.results, done.workdir)
