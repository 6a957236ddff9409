"""The `ensmix` command. A command imports the library only when it runs, so `--help` is quick."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensmix.cli import deploy, distributed, evaluation, photos, studies, training
from ensmix.cli.options import split_overrides
from ensmix.cli.output import guarded_output, logging_with_options
from ensmix.core.errors import DivergedError, InputError, LostProcessError
from ensmix.io.console import logger
from ensmix.io.outside_code import trusting

_TEMPORARY_FAILURE = 75
_KILLED_BY_SIGPIPE = 141  # As a number, since Windows has no such signal.
# What adds each command's arguments, and what runs it. The latter's docstring is its help.
_COMMANDS = {
    "train": (training.add_train_arguments, training.run_train),
    "check": (training.add_check_arguments, training.run_check),
    "download": (training.add_download_arguments, training.run_download),
    "list": (training.add_list_arguments, training.run_list),
    "evaluate": (evaluation.add_evaluate_arguments, evaluation.run_evaluate),
    "reproduce": (studies.add_reproduce_arguments, studies.run_reproduce),
    "sweep": (studies.add_sweep_arguments, studies.run_sweep),
    "compare": (studies.add_compare_arguments, studies.run_compare),
    "fit": (photos.add_fit_arguments, photos.run_fit),
    "audit": (photos.add_audit_arguments, photos.run_audit),
    "export": (deploy.add_export_arguments, deploy.run_export),
    "predict": (deploy.add_predict_arguments, deploy.run_predict),
    "drift": (deploy.add_drift_arguments, deploy.run_drift),
    "score": (evaluation.add_score_arguments, evaluation.run_score),
    "demo": (training.add_demo_arguments, training.run_demo),
}
_OPEN_NO_RUN = ("score", "list", "audit")
_COMPUTE_IN_JAX = ("fit", "audit", "train", "check", "evaluate", "reproduce", "sweep", "demo")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help"):
        words.insert(0, "train")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a letter of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing and tracing make millions of lasting objects, which the collector would rescan.
    gc.set_threshold(100_000)
    with logging_with_options():
        try:
            with guarded_output():
                return _run(*split_overrides(words))
        except InputError as error:
            logger.error(error)
            return 2
        except MemoryError:
            logger.error("The memory ran out. Free some or raise its limit, or give less data.")
            return 2
        except DivergedError as error:
            logger.error(error)
            return 1
        except LostProcessError as error:
            logger.error(error)
            os._exit(_TEMPORARY_FAILURE)  # JAX's own exit would wait for the process that is gone.
        except BrokenPipeError:  # As after `| head`.
            return _KILLED_BY_SIGPIPE
        except KeyboardInterrupt:
            logger.info(
                "Interrupted. A run resumes from its last checkpoint when it is started again."
            )
            return 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ensmix", description="Train image classifiers whose confidence can be trusted."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_arguments, run) in _COMMANDS.items():
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        add_arguments(command)
        if name not in _OPEN_NO_RUN:
            command.add_argument(
                "--trust-code",
                action="store_true",
                help="let a run or an export import code that lies in its own folder",
            )
    return parser


def _run(words: Sequence[str], overrides: Mapping[str, str]) -> int:
    arguments = make_parser().parse_args(words)
    given, here = vars(arguments), Path.cwd()
    trust_code = given.get("trust_code", False)
    # As under `python -m`, so that `module:Class` finds a module in the current folder. Inside a
    # model's folder, a file named like some library's optional import would then be run too.
    models = [given[key] for key in ("model", "run") if given.get(key)] + given.get("runs", [])
    is_in_a_model = any(here.is_relative_to(os.path.realpath(model)) for model in models)
    if str(here) not in sys.path and (trust_code or not is_in_a_model):
        sys.path.append(str(here))
    if arguments.command in _COMPUTE_IN_JAX:
        from ensmix.runtime.host import keep_freed_memory

        keep_freed_memory()  # It changes the whole process, so the library itself never does this.
    with trusting(trust_code), distributed.join_processes(arguments):
        return _COMMANDS[arguments.command][1](arguments, overrides) or 0
