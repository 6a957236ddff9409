"""The commands that take the user's own labelled images."""

import argparse
import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path

from ensmix.cli import options, output
from ensmix.cli.output import print_results
from ensmix.core.errors import InputError
from ensmix.io.console import logger
from ensmix.io.own_file import OwnFile, own_page

_AUDIT_COLUMNS = "file", "problem", "label", "suggestion", "score"
_MOST_PICTURED = 120


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a folder of class folders, a CSV of file,label, or an .npz"
    )
    parser.add_argument(
        "--workdir", metavar="RUN", help="the run's folder (default: runs/DATA-fit-seed0)"
    )
    parser.add_argument(
        "--update",
        metavar="RUN",
        help="follow this run after DATA has changed, into RUN-2, and say what got better or worse",
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--weights",
        default=...,
        metavar="NAME",
        help="a DINOv2 or a ResNet: its name on the Hugging Face hub, its folder, or its "
        ".safetensors file (default: facebook/dinov2-small)",
    )
    start.add_argument(
        "--from-scratch", action="store_true", help="train a small network, with no download"
    )
    parser.add_argument(
        "--fine-tune",
        action="store_true",
        help="train DINOv2 too, and not only heads on it: slower, and better on fine classes",
    )
    parser.add_argument(
        "--size", type=int, metavar="PIXELS", help="the side that images are stretched to"
    )
    parser.add_argument(
        "--no-flip",
        action="store_true",
        help="a mirror image is not of the same class, as for text",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="say what is in DATA; download and train nothing"
    )
    parser.add_argument("--json", action="store_true", help="with --dry-run, say it as JSON")
    options.add_layout_arguments(parser)
    options.add_promise_arguments(parser).add_argument(
        "--class-shares",
        type=options.class_shares,
        metavar="NAME=SHARE,...",
        help="how common classes will be in use; the others share the rest (default: as in DATA)",
    )
    parser.epilog = "--config.KEY=VALUE sets any other key, as in --config.train.epochs=10."


def run_fit(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Make a calibrated classifier from your own labelled images."""
    if arguments.json and not arguments.dry_run:
        raise InputError("--json goes with --dry-run. A run's figures are in its results.json.")
    weights = None if arguments.from_scratch else arguments.weights
    layout = options.given_layout(arguments)
    recipe = {
        "fine_tune": arguments.fine_tune,
        "size": arguments.size,
        "flip": not arguments.no_flip,
    }

    from ensmix.data.images.listing import Layout
    from ensmix.photos.fit import class_counts, dry_run, fit
    from ensmix.photos.plan import Options

    if not arguments.dry_run:
        given = {"update": arguments.update, "class_shares": arguments.class_shares}
        given |= recipe | layout | options.given_promises(arguments)
        print_results(
            fit(arguments.data, arguments.workdir, weights=weights, overrides=overrides, **given)
        )
        return
    asked = Options.of(arguments.data, Layout.of(**layout), weights, overrides, **recipe)
    dataset = dry_run(arguments.data, arguments.update or arguments.workdir, asked)
    info = dataset.info
    found = {"classes": info.class_names, "splits": info.counts, "notes": info.notes}
    text = "\n".join([class_counts(dataset), *info.notes])
    print(json.dumps(found, indent=2) if arguments.json else output.with_options(text))


def add_audit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="as for `ensmix fit`; it is never changed")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.csv",
        help="the thumbnails go beside it, in FILE.html (default: standard output and audit.html)",
    )
    parser.add_argument("--weights", default=..., metavar="NAME", help="a DINOv2, as for `fit`")
    parser.add_argument("--size", type=int, metavar="PIXELS", help="as for `fit`")
    options.add_layout_arguments(parser)


def run_audit(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """List likely wrong labels, near-duplicates and outliers among your labelled images."""
    header = re.compile(f"{','.join(_AUDIT_COLUMNS)}\n".encode())
    out = arguments.out and OwnFile(arguments.out.expanduser(), header, "--out")
    name = out.path.name.removesuffix(".csv") if out else "audit"
    page = own_page((out.path.parent if out else Path()) / f"{name}.html", "Audit of", "--out")
    for file in filter(None, (out, page)):
        file.check()
    from ensmix.data.images.listing import Layout
    from ensmix.metrics.audit import tally, worst
    from ensmix.photos.audit import audit_data
    from ensmix.photos.plan import Options
    from ensmix.report import audit, html

    layout = Layout.of(**options.given_layout(arguments))
    asked = Options.of(arguments.data, layout, arguments.weights, overrides, size=arguments.size)
    found, dataset = audit_data(arguments.data, asked)
    output.write_csv(out, _AUDIT_COLUMNS, map(dataclasses.astuple, found))
    summary = audit.summary(tally(found, dataset))
    sections = audit.sections(worst(found, _MOST_PICTURED), dataset)
    shown = f"This page has the worst {_MOST_PICTURED} of each kind at most, and the CSV has all."
    title = f"Audit of {Path(arguments.data).absolute().name}"
    page.write_text(html.thumbnail_page(title, [*summary, shown], sections))
    logger.info(" ".join([*summary, f"Thumbnails: {page.path}"]))
