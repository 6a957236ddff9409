"""The `ensmix` command. A command imports the library only when it runs, so `--help` is quick."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensmix.cli import (
    audit,
    check,
    compare,
    demo,
    distributed,
    download,
    drift,
    evaluate,
    export,
    fit,
    listing,
    predict,
    reproduce,
    score,
    sweep,
    train,
)
from ensmix.cli.options import split_overrides
from ensmix.core.errors import DivergedError, InputError, LostProcessError
from ensmix.io.console import guarded_output, say
from ensmix.io.outside_code import trusting

_TEMPORARY_FAILURE = 75
_KILLED_BY_SIGPIPE = 141  # As a number, since Windows has no such signal.
_COMMANDS = {
    "fit": fit,
    "audit": audit,
    "export": export,
    "predict": predict,
    "drift": drift,
    "score": score,
    "train": train,
    "check": check,
    "download": download,
    "list": listing,
    "evaluate": evaluate,
    "reproduce": reproduce,
    "sweep": sweep,
    "compare": compare,
    "demo": demo,
}
_OPEN_NO_RUN = ("score", "list", "audit")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help"):
        words.insert(0, "train")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a letter of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing and tracing make millions of lasting objects, which the collector would rescan.
    gc.set_threshold(100_000)

    try:
        with guarded_output():
            return _run(*split_overrides(words))
    except InputError as error:
        say(f"error: {error}")
        return 2
    except DivergedError as error:
        say(f"error: {error}")
        return 1
    except LostProcessError as error:
        say(f"error: {error}")
        os._exit(_TEMPORARY_FAILURE)  # JAX's own exit would wait for the process that is gone.
    except BrokenPipeError:  # As after `| head`.
        return _KILLED_BY_SIGPIPE
    except KeyboardInterrupt:
        say("Interrupted. A run resumes from its last checkpoint when it is started again.")
        return 130


def _run(words: Sequence[str], overrides: Mapping[str, str]) -> int:
    arguments = _parser().parse_args(words)
    given, here = vars(arguments), Path.cwd()
    trust_code = given.get("trust_code", False)
    # As under `python -m`, so that `module:Class` finds a module in the current folder. Inside a
    # model's folder, a file named like some library's optional import would then be run too.
    models = [given[key] for key in ("model", "run") if given.get(key)] + given.get("runs", [])
    is_in_a_model = any(here.is_relative_to(os.path.realpath(model)) for model in models)
    if str(here) not in sys.path and (trust_code or not is_in_a_model):
        sys.path.append(str(here))
    with trusting(trust_code), distributed.joined(arguments):
        return _COMMANDS[arguments.command].run(arguments, overrides) or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ensmix", description="Train image classifiers whose confidence can be trusted."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        if name not in _OPEN_NO_RUN:
            command.add_argument(
                "--trust-code",
                action="store_true",
                help="let a run or an export import code that lies in its own folder",
            )
    return parser
