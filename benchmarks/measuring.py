"""These helpers import neither JAX nor PyTorch, so ensmix and its peers are timed alike."""

import argparse
import json
import os
import resource
import shlex
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence

_WARM_UP_CALLS = 2


class Commands:
    """Makes a subcommand of each function, and calls the chosen one with its arguments."""

    def __init__(self, description: str | None) -> None:
        self._parser = argparse.ArgumentParser(description=description)
        self._commands = self._parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, function: Callable[..., None]) -> argparse.ArgumentParser:
        name, description = function.__name__.replace("_", "-"), function.__doc__ or ""
        summary = description.partition("\n")[0].replace("%", "%%")
        parser = self._commands.add_parser(name, help=summary, description=description)
        parser.set_defaults(function=function)
        return parser

    def run(self) -> None:
        arguments = vars(self._parser.parse_args())
        arguments.pop("function")(**arguments)


def print_line(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """`work` must wait for its device."""
    times = [seconds(work) for _ in range(_WARM_UP_CALLS + repeats)]
    return statistics.median(times[_WARM_UP_CALLS:])


def cost_of(*command: object, **environment: str) -> dict[str, float]:
    """Runs a program to its end. Its peak starts from this process's, so keep that small."""
    words, to_stderr = [*map(str, command)], [(os.POSIX_SPAWN_DUP2, 2, 1)]
    started = time.perf_counter()
    child = os.posix_spawn(words[0], words, os.environ | environment, file_actions=to_stderr)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{shlex.join(words)} failed.")
    return {
        "seconds": round(time.perf_counter() - started, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_gb": round(_peak_bytes(usage) / 1e9, 2),
    }


def peak_host_bytes() -> int:
    return _peak_bytes(resource.getrusage(resource.RUSAGE_SELF))


def _peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def step_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--depth", type=int, default=16)
    parser.add_argument("--width", type=int, default=2)
    parser.add_argument("--members", type=int, default=4)
    parser.add_argument("--images", type=int, default=32, help="distinct images a step")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--train-only", action="store_true", help="do not time prediction")
    return parser


def print_step_line(
    arguments: argparse.Namespace,
    train: Callable[[], object],
    predict: Callable[[], object],
    peak_bytes: Callable[[], int],
    **facts: object,
) -> None:
    """Times training and predicting. One image through one member is a member-image."""
    rows = arguments.images * arguments.members
    rates = {
        f"{name}_member_images_per_s": round(rows / median_seconds(work, arguments.repeats), 1)
        for name, work in (("train", train), ("predict", predict))
        if name == "train" or not arguments.train_only
    }
    print_line(**vars(arguments), **facts, **rates, peak_gb=round(peak_bytes() / 1e9, 2))
