"""The commands that use a finished model."""

import argparse
import itertools
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ensmix.cli import output
from ensmix.cli.options import add_encoding_argument, refuse_overrides
from ensmix.cli.output import write_csv
from ensmix.io.console import logger
from ensmix.io.own_file import OwnFile, own_page

if TYPE_CHECKING:
    from ensmix.deploy.answers import Answer

_COLUMNS = (
    "file",
    "prediction",
    "confidence",
    "prediction_set",
    "aleatoric",
    "epistemic",
    "refer",
    "error",
)
_LAST_COLUMNS = ("unfamiliar", "reason")
_ANY_HEADER = re.compile(
    rf"{','.join(_COLUMNS)}(,score_[^,\n]+)*,{','.join(_LAST_COLUMNS)}(,nearest)?\n".encode()
)
_THUMBNAIL = 128, 128, 3


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder of a finished run")
    parser.add_argument("--out", required=True, metavar="PATH", help="a new or empty folder")
    parser.add_argument("--no-onnx", action="store_true", help="leave the ONNX file out")
    parser.add_argument(
        "--int8",
        action="store_true",
        help="a faster and smaller ONNX file; its promises are fitted again on the run's images",
    )
    add_encoding_argument(parser, "the run's table, for --int8")


def run_export(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Write a run's model as one folder that can be shipped, with ONNX and a model card."""
    refuse_overrides("export", overrides)
    from ensmix.deploy.export import export

    folder = export(
        arguments.run,
        arguments.out,
        onnx=not arguments.no_onnx,
        int8=arguments.int8,
        encoding=arguments.encoding,
    )
    print(f"Exported to {folder}. Its README.md says how to use it.")


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the folder of a run or an export")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="an image, or a folder of them")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="(default: standard output)")
    parser.add_argument(
        "--nearest",
        type=int,
        default=0,
        metavar="N",
        help="name the N training images that are most like each one; MODEL must be a run",
    )
    parser.add_argument(
        "--rank", action="store_true", help="put first the images that are most worth labelling"
    )


def run_predict(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Predict each image's class, with a confidence, a prediction set and whether to refer it."""
    refuse_overrides("predict", overrides)
    if out := arguments.out and OwnFile(arguments.out.expanduser(), _ANY_HEADER, "--out"):
        out.check()
    from ensmix.deploy.predict import predict

    answers = predict(arguments.model, *arguments.inputs, nearest=arguments.nearest)
    if arguments.rank:
        answers = iter(sorted(answers, key=lambda answer: answer.margin))
    scores, answers = _score_names(answers)
    last, tally = _LAST_COLUMNS + ("nearest",) * bool(arguments.nearest), Counter[str | None]()

    def row(answer: "Answer") -> list[object]:
        tally[answer.reason] += 1
        first, rest = ([getattr(answer, key) for key in keys] for keys in (_COLUMNS, last))
        return [*first, *map(answer.scores.get, scores), *rest]

    write_csv(out, [*_COLUMNS, *(f"score_{name}" for name in scores), *last], map(row, answers))
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.items() if reason)
    referred = f"{tally.total() - tally[None]:,}" + (f" ({reasons})" if reasons else "")
    logger.info(f"Images: {tally.total():,}. To refer to a person: {referred}.")


def _score_names(answers: Iterator["Answer"]) -> tuple[list[str], Iterator["Answer"]]:
    """Reads the scores' names from the first readable image, without consuming the answers."""
    ahead, answers = itertools.tee(answers)
    return next((list(answer.scores) for answer in ahead if not answer.error), []), answers


def add_drift_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the folder of a run or an export")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="an image, or a folder of them")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="show the strangest there")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 if there is drift")


def run_drift(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> int:
    """Say whether unlabelled images are like those that a model's promises were fitted on."""
    refuse_overrides("drift", overrides)
    if page := arguments.report and own_page(arguments.report, "Drift", "--report"):
        page.check()
    from ensmix.deploy.predict import load_model
    from ensmix.io import pictures
    from ensmix.report import html

    found = load_model(arguments.model).drift(*arguments.inputs)
    shares = f"It refers {found.referred:.0%} of them, and {found.unfamiliar:.0%} are unfamiliar."
    paragraphs, files = [f"{found.verdict} {shares}", found.advice], [*map(str, found.strangest)]
    if page:
        cards = [
            html.Card([pictures.decode(Path(file), _THUMBNAIL, levels="own")], (), [file])
            for file in files
        ]
        section = html.Section("The strangest", "Least like its training images first.", cards)
        page.write_text(html.thumbnail_page("Drift", paragraphs, [section]))
    if arguments.json:
        print(json.dumps(vars(found) | {"strangest": files, "advice": found.advice}, indent=2))
    else:
        print(
            *(textwrap.fill(text, output.WIDTH) for text in paragraphs),
            "The strangest:",
            sep="\n\n",
        )
        print(*(f"  {file}" for file in files), sep="\n")
    return int(arguments.exit_code and found.drifted)
