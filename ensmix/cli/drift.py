"""Say whether unlabelled images are like those that a model's promises were fitted on."""

import argparse
import json
import textwrap
from collections.abc import Mapping
from pathlib import Path

from ensmix.cli import output
from ensmix.cli.options import refuse_overrides

_WIDTH = 100
_THUMBNAIL = 128, 128, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the folder of a run or an export")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="an image, or a folder of them")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="show the strangest there")


def run(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    refuse_overrides("drift", overrides)
    if page := arguments.report and output.own_page(arguments.report, "--report"):
        page.check()
    from ensmix.deploy.predict import load_model
    from ensmix.io import pictures
    from ensmix.report import thumbnails

    found = load_model(arguments.model).drift(*arguments.inputs)
    shares = f"It refers {found.referred:.0%} of them, and {found.unfamiliar:.0%} are unfamiliar."
    paragraphs, files = [f"{found.verdict} {shares}", found.advice], [*map(str, found.strangest)]
    if page:
        cards = [
            thumbnails.Card([pictures.decode(Path(file), _THUMBNAIL, levels="own")], (), [file])
            for file in files
        ]
        section = thumbnails.Section(
            "The strangest", "Least like its training images first.", cards
        )
        page.write_text(thumbnails.page("Drift", paragraphs, [section]))
    if arguments.json:
        print(json.dumps(vars(found) | {"strangest": files, "advice": found.advice}, indent=2))
    else:
        print(*(textwrap.fill(text, _WIDTH) for text in paragraphs), "The strangest:", sep="\n\n")
        print(*(f"  {file}" for file in files), sep="\n")
