"""Time epochs of CAMixup and of Mixup at the `fitted` scale, in turns, and print one JSON line."""

import argparse
import dataclasses
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.jobs import compiled
from ensmix.runs.folder import RunFolder
from ensmix.training.job import Job
from ensmix.training.loop import run_epochs

_EPOCHS = 4


def epoch_seconds(job: Job) -> list[float]:
    """The first epoch may compile, and the last validates whatever the method."""
    with tempfile.TemporaryDirectory() as workdir:
        run_epochs(dataclasses.replace(job, folder=(folder := RunFolder(Path(workdir)))))
        return [epoch["seconds"] for epoch in folder.read_history()[1:-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    keys = {"data.name": "benchmarks.noise:Noise", "data.count": 7500}
    keys |= {"train.epochs": _EPOCHS, "runtime.validate_every": _EPOCHS}
    jobs = {
        "mixup_s": compiled("cifar10_mixup1:fitted", keys),
        "camixup_s": compiled("cifar10_camixup1:fitted", keys),
        "in_thirds_s": compiled("cifar10_camixup1:fitted", keys | {"train.adapt_parts": 3}),
    }
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(parser.parse_args().rounds):
        for name, job in jobs.items():
            times[name] += epoch_seconds(job)
    print(json.dumps({name: statistics.median(seconds) for name, seconds in times.items()}))


if __name__ == "__main__":
    main()
