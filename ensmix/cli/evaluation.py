"""The commands that score a model, or a file of predictions."""

import argparse
import json
from collections.abc import Mapping

from ensmix.cli import distributed, options
from ensmix.cli.options import refuse_overrides
from ensmix.cli.output import print_results
from ensmix.core.errors import InputError, WriteError
from ensmix.io.console import logger
from ensmix.report.sheet import as_text


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="MODEL", help="the folder of a finished run or an export")
    parser.add_argument(
        "--data",
        help="class folders, a CSV of file,label, an .npz, a data source, or a folder in the "
        "layout of CIFAR-10-C (default: the run's own data)",
    )
    parser.add_argument(
        "--name",
        help="results go to RUN/evaluations/NAME, or to EXPORT-evaluations/NAME (default: made of "
        "what you change)",
    )
    parser.add_argument(
        "--recalibrate", metavar="OUT", help="then calibrate it on --data, into this new export"
    )
    parser.add_argument("--no-onnx", action="store_true", help="leave ONNX out of that export")
    options.add_promise_arguments(parser)
    options.add_layout_arguments(parser)
    distributed.add_distributed_arguments(parser)
    parser.epilog = (
        "--config.KEY=VALUE sets a key that does not affect training, as in "
        "--config.predictor.name=temperature or --config.shift.source=generated."
    )


def run_evaluate(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Score a run or an export on other data or with another predictor, and recalibrate it."""
    out, promised = arguments.recalibrate, options.given_promises(arguments)
    layout = options.given_layout(arguments)
    if (promised and not out) or (out and not arguments.data):
        raise InputError(
            "Recalibrating needs both --data and --recalibrate OUT. The options for promises, "
            "such as --max-error, are for that."
        )
    if out and (overrides or arguments.distributed or arguments.coordinator):
        raise InputError(
            "--recalibrate runs in one process, with the model's own config. Leave out --config, "
            "--distributed and --coordinator."
        )
    from ensmix.deploy.export import validate_target
    from ensmix.deploy.recalibrate import recalibrate
    from ensmix.evaluation.evaluate import evaluate
    from ensmix.runs.run import Run

    if out:
        validate_target(out)
    try:
        done = evaluate(
            arguments.run, overrides, data=arguments.data, name=arguments.name, **layout
        )
    except WriteError as error:
        if not out:
            raise
        logger.warning(f"The model is recalibrated without being scored first. {error}")
    else:
        print_results(Run(done.workdir))
        if out:
            print("That was before recalibration.", end=" ")
    if out:
        made = recalibrate(
            arguments.run, arguments.data, out, onnx=not arguments.no_onnx, **promised, **layout
        )
        print(f"The new model's card: {made / 'README.md'}")


def add_score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="an .npz with labels and either probs or logits, or a CSV with a label column and "
        "a column for each class",
    )
    parser.add_argument("--logits", action="store_true", help="the CSV's columns are logits")
    parser.add_argument("--label-column", metavar="HEADING", help="the column of true labels")
    parser.add_argument(
        "--class-columns",
        default=(),
        metavar="HEADINGS",
        help="the classes' columns, as in cat,dog or 'prob_*'",
    )
    parser.add_argument(
        "--bins", type=int, default=15, metavar="N", help="the ECE's bins (default: 15)"
    )
    options.add_encoding_argument(parser, "the CSV")
    parser.add_argument("--json", action="store_true", help="print every figure, as fractions")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report")


def run_score(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Measure the calibration of predictions that any framework saved."""
    refuse_overrides("score", overrides)
    from ensmix.report import tabulate
    from ensmix.score.file import score_file

    summary = score_file(
        arguments.file,
        logits=arguments.logits,
        report=arguments.report,
        label_column=arguments.label_column,
        class_columns=arguments.class_columns,
        bins=arguments.bins,
        encoding=arguments.encoding,
    )
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        print(as_text(tabulate.every_measure(summary)))
        if groups := summary.get("groups"):
            numbers = {one["group"]: str(one["group"]) for one in groups}
            print("", as_text(tabulate.subsets(groups, "group", numbers)), sep="\n")
    if arguments.report:
        logger.info(f"Report: {arguments.report}")
