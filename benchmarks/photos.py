"""Time what a user of photos waits for, in turns with the peer. Each measure is a JSON line."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.measuring import cost_of

Figures = dict[str, float]
_ENSMIX = (sys.executable, "-m", "ensmix.main")


def line_of(python: str, module: str, *flags: object) -> Figures:
    command = [python, "-m", f"benchmarks.{module}", *map(str, flags)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def in_turns(measure: str, rounds: int, rivals: Mapping[str, Callable[[], Figures]]) -> None:
    """Prints the median of each number."""
    turns = [{name: work() for name, work in rivals.items()} for _ in range(rounds)]
    for name in rivals:
        keys = [key for key, value in turns[0][name].items() if isinstance(value, float)]
        medians = {key: statistics.median(turn[name][key] for turn in turns) for key in keys}
        print(json.dumps({"measure": measure, "of": name} | medians), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder of train/CLASS/*.jpg and test/CLASS/*.jpg"
    )
    parser.add_argument("--peer", required=True, type=os.path.abspath, help="a Python with timm")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each rival takes")
    parser.add_argument("--fits", type=int, default=1, help="the same, for fitting")
    arguments = parser.parse_args()
    data, peer, rounds = arguments.data, arguments.peer, arguments.rounds
    photo = min(data.glob("test/*/*.jpg"))

    encoders = {
        n: partial(line_of, sys.executable, "photo_inference", "encoder", f"--name={n}")
        for n in ("dinov2", "dinov2_int8")
    }
    in_turns("encoding", rounds, encoders | {"peer": partial(line_of, peer, "peer_photos")})
    with tempfile.TemporaryDirectory() as temporary:
        runs: list[Path] = []

        def fit() -> Figures:
            """Starts with empty caches, apart from the pretrained weights."""
            runs.append((fresh := Path(tempfile.mkdtemp(dir=temporary))) / "run")
            caches = {
                "ENSMIX_DATA_DIR": str(fresh),
                "JAX_COMPILATION_CACHE_DIR": str(fresh / "jax"),
            }
            return cost_of(*_ENSMIX, "fit", data, "--workdir", runs[-1], **caches)

        bare = partial(cost_of, peer, "-m", "benchmarks.peer_photos", "--fit", data)
        in_turns("fit", arguments.fits, {"ensmix": fit, "peer": bare})
        models = {"export": Path(temporary, "export"), "run": runs[0]}
        cost_of(*_ENSMIX, "export", runs[0], "--out", models["export"])
        commands = {n: partial(cost_of, *_ENSMIX, "predict", m, photo) for n, m in models.items()}
        in_turns("predict", rounds, commands)
        loaded = ("photo_inference", "loaded", runs[0], models["export"], photo)
        in_turns("loaded", 1, {"ensmix": partial(line_of, sys.executable, *loaded)})


if __name__ == "__main__":
    main()
