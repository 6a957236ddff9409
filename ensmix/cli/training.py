"""The commands that train an experiment, or prepare to."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ensmix.cli.options import add_experiment_arguments, add_retrain_argument, refuse_overrides
from ensmix.cli.output import print_results
from ensmix.core.errors import InputError
from ensmix.io import lookup
from ensmix.io.attempts import remembering_failures
from ensmix.io.console import duration, logger
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet, as_text
from ensmix.studies.shipped import TABLES

if TYPE_CHECKING:
    from ensmix.config.experiment import Experiment


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment_arguments(parser)
    add_retrain_argument(parser)


def run_train(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Train an experiment, evaluate it and write its report. An unfinished run is resumed."""
    from ensmix.config.loading import load_experiment
    from ensmix.runs.workdir import folder_for
    from ensmix.training.train import train_experiment

    experiment = load_experiment(arguments.config, overrides)
    folder = folder_for(experiment, arguments.workdir)
    print_results(train_experiment(experiment, folder, retrain=arguments.retrain))


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment_arguments(parser)


def run_check(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Before a long job: check the devices, data and workdir, and time some steps."""
    from ensmix.config.loading import load_experiment
    from ensmix.training.dry_run import dry_run
    from ensmix.training.progress import long_run_warning

    experiment = load_experiment(arguments.config, overrides)
    logger.info("Compiling the step and timing it.")
    found = dry_run(experiment, arguments.workdir)
    job, setup = found.job, found.job.setup
    sampler, info = setup.sampler, setup.dataset.info
    splits = ", ".join(f"{count:,} {name}" for name, count in info.counts.items())
    place = "on the device" if job.feed.on_device else "sent from the host each step"
    place = "streamed" if job.feed.streams else place
    sets = found.plan.prepared.get("shift")
    shift = f"75 {sets.source} sets of {sets.count:,} images" if sets else "not measured"
    if "shift" in found.plan.missing:
        shift = "missing: it would train, and leave out cA and cE until the sets are downloaded"
    shared_start = " or train.shared_epochs" if experiment.train.shared_epochs else ""
    lines = {
        "experiment": f"{experiment.name}:{experiment.scale}",
        "devices": str(setup.devices),
        "data": f"{experiment.data.name}, {len(info.class_names)} classes: {splits}; {place}",
        "shift": shift,
        "workdir": f"{found.folder.path}: "
        f"{found.steps_done:,} of {setup.trainer.total_steps:,} steps done",
        "model": f"{setup.num_parameters:,} parameters, ensemble of {sampler.members}, "
        f"{experiment.train.dtype}",
        "speed": f"{sampler.examples_per_step / found.step_seconds:,.1f} images a second; "
        f"{found.step_seconds * 1e3:,.1f} ms a step",
        "augmentation": f"{min(1, found.augment_seconds / found.step_seconds):.1%} of a step",
        "memory": f"{found.step_bytes / 1e9:.2f} GB for a step on each device; "
        f"{found.free_bytes / 1e9:.1f} GB is free",
        "projected": f"{found.seconds_left / 3600:.2f} hours ({duration(found.seconds_left)}) "
        f"of steps, without validation{shared_start}",
    }
    for label, text in lines.items():
        print(f"{label:<14}{text}")
    for reason in found.plan.missing.values():
        logger.warning(f"{reason} `ensmix download` fetches it ahead of time.")
    if warning := long_run_warning(found.seconds_left, experiment):
        logger.warning(warning)


def add_download_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "table", nargs="?", metavar="TABLE", help=f"a file, or one of {', '.join(TABLES)}"
    )
    what.add_argument("--config", metavar="FILE[:SCALE]", help="or an experiment, as for train")
    rows = parser.add_argument_group("with TABLE", "These are as for reproduce.")
    rows.add_argument("--scale", help="of every row (default: paper)")
    rows.add_argument(
        "--rows", action="extend", nargs="+", default=[], metavar="PATTERN", help="only these"
    )
    rows.add_argument(
        "--add", action="append", default=[], metavar="FILE", help="a row of your own; repeatable"
    )
    parser.epilog = (
        "--config.KEY=VALUE sets a key, as in --config.data.dir=/scratch/data. ENSMIX_MIRROR names "
        "an address to fetch CIFAR's files from, in place of their publishers'."
    )


def run_download(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> int:
    """Fetch the data and weights that an experiment or a table needs, and train nothing."""
    import jax

    jax.config.update("jax_platforms", "cpu")  # Even if a component computes as it loads.
    from ensmix.training.downloads import needs_of

    is_ready: dict[str, bool] = {}
    errors = set()
    with remembering_failures():
        for need in needs_of(_experiments(arguments, overrides)):
            is_ready.setdefault(line := f"{need.kind:<9}{need.name}", True)
            try:
                need.fetch()
            except InputError as error:
                if str(error) not in errors:
                    logger.error(f"{error}")
                errors.add(str(error))
                is_ready[line] = False
    for line, ready in is_ready.items():
        print(f"{'ready' if ready else 'missing':<9}{line}")
    return 2 if errors else 0


def _experiments(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> list["Experiment"]:
    from ensmix.config.loading import load_experiment
    from ensmix.studies.rows import rows_of, table_named

    if arguments.config is None:
        table, scale = table_named(arguments.table), arguments.scale or "paper"
        rows = rows_of(table, scale, overrides, arguments.rows, arguments.add)
        return [row.experiment for row in rows]
    if arguments.scale or arguments.rows or arguments.add:
        raise InputError("--scale, --rows and --add are for a table. Give --config FILE:SCALE.")
    return [load_experiment(arguments.config, overrides)]


def add_list_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give an experiment to `ensmix train --config`, a table to `ensmix reproduce`."


def run_list(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """List the experiments and tables that ship with ensmix."""
    refuse_overrides("list", overrides)
    experiments = lookup.shipped_experiments()
    sections = {
        "Experiments": {name: lookup.description(path) for name, path in experiments.items()},
        "Tables": {name: table.title for name, table in TABLES.items()},
    }
    width = max(map(len, experiments))
    for heading, lines in sections.items():
        print(f"{heading}:", *(f"  {n:<{width}}  {text}" for n, text in lines.items()), sep="\n")


def add_demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        default="runs/demo",
        metavar="DIR",
        help="where the three runs go (default: %(default)s)",
    )


def run_demo(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    """Train plain, Mixup and CAMixup ensembles on digits, and print them side by side."""
    from ensmix.config.loading import load_config
    from ensmix.training.train import train

    rows = []
    for row in TABLES["digits"].rows:
        config = load_config(row.experiment, overrides)
        test = train(config, f"{arguments.workdir}/{config.name}-seed{config.seed}").results["test"]
        rows.append({"method": row.label} | test["ensemble"])
    first = Column("method", f"{test['count']} test digits", "")
    print(as_text(Sheet("", (first, c.ACCURACY, c.NLL, c.BRIER, c.ECE, c.GAP), rows)))
    print(f"Each run's folder in {arguments.workdir} has a report.html.")
