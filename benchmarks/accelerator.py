"""Test and measure this machine's accelerator, most valuable first, for as long as is given.

In the folder, `results.json` and `table.md` are brought up to date after each trial. The logs,
profiles and runs are in subfolders. The same command goes on from where it stopped.
"""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.accelerator_table import page
from benchmarks.trials import Figures, Outcome, Trial, attempt, outcomes_in, run_trials
from ensmix.io.paths import write_whole

_DESCRIBE = """
import json, platform, jax
from ensmix.runtime.devices import Devices
versions = {"jax": jax.__version__, "python": platform.python_version()}
print(json.dumps(Devices.first().describe() | versions))
"""
_CONVOLUTIONS_IN_GRAPHS = "--xla_gpu_enable_command_buffer=+CONVOLUTION,+WHILE"
_PAPERS_ROWS = ("cifar10_caugmixup", "cifar10_mixup1", "cifar10_camixup1", "cifar10_be")
_VARIANTS: dict[str, dict[str, object]] = {
    "": {},
    "-muon": {"optimizer.name": "muon", "optimizer.learning_rate": 0.2},
    "-batch-512": {"train.batch_size": 512, "optimizer.learning_rate": 0.4},
    "-randaugment": {"augment.augmix.policy": "randaugment", "augment.augmix.concentration": 0.5},
}


def _tests(options: argparse.Namespace, platform: str) -> Trial:
    command = [sys.executable, "-m", "pytest", "tests/accelerator"]
    command += ["-n", "6"] if platform == "gpu" else []  # A TPU serves one process at a time.
    command += ["-k", "test_each_loss"] if options.tiny else []
    environment = {"ENSMIX_STAND_IN": "1"} if platform == "cpu" else {}
    return Trial("tests", command, 5, lambda log: {"summary": _verdict(log)}, environment)


def _verdict(log: str) -> str:
    return [line for line in log.splitlines() if " passed" in line][-1].strip("= ")


def _steps(options: argparse.Namespace, platform: str) -> Iterator[Trial]:
    """Ours augments its images as the paper does, and the peer's has none of that work."""
    depth, width, images, repeats = (10, 1, 16, 2) if options.tiny else (28, 10, 128, 30)
    sizes = ["--depth", depth, "--width", width, "--images", images, "--repeats", repeats]

    def ours(name: str, dtype: str, *flags: object, **environment: str) -> Trial:
        command = [sys.executable, "-m", "benchmarks.step", "--config=cifar10_caugmixup"]
        flags = (*sizes, "--train-only", "--dtype", dtype, *flags)
        return Trial(name, [*command, *flags], 3, environment=environment)

    def peer(name: str, dtype: str, *flags: object) -> Trial:
        command = [options.peer, "-m", "benchmarks.peer_step"]
        return Trial(name, [*command, *sizes, "--train-only", "--dtype", dtype, *flags], 4)

    yield ours("step-bfloat16", "bfloat16")
    if platform != "tpu":
        yield peer("peer-bfloat16-compiled", "bfloat16", "--compile=default")
    yield ours("step-float32", "float32")
    yield ours("profile-bfloat16", "bfloat16", "--profile", options.out / "profile-bfloat16")
    if platform != "tpu":
        flags = f"{os.environ.get('XLA_FLAGS', '')} {_CONVOLUTIONS_IN_GRAPHS}".strip()
        yield ours("step-bfloat16-graphs", "bfloat16", XLA_FLAGS=flags)
        yield peer("peer-bfloat16-graphs", "bfloat16", "--compile=reduce-overhead")
        yield peer("peer-bfloat16-eager", "bfloat16")
    yield ours("profile-float32", "float32", "--profile", options.out / "profile-float32")


def _training(options: argparse.Namespace, config: str, variant: str = "") -> Trial:
    name, scale = f"{config}{variant}", "smoke" if options.tiny else "gpu"
    workdir = options.out / "runs" / name
    command = [sys.executable, "-m", "ensmix.main", "--config", f"{config}:{scale}"]
    command += [f"--config.{key}={value}" for key, value in _VARIANTS[variant].items()]
    command += ["--config.shift.source=none"] if options.tiny else []

    def figures(_: str) -> Figures:
        return {"results": json.loads((workdir / "results.json").read_bytes())}

    return Trial(name, [*command, "--workdir", workdir], 15, figures)


def trials_for(options: argparse.Namespace, platform: str) -> list[Trial]:
    return [
        _tests(options, platform),
        *_steps(options, platform),
        *(_training(options, config) for config in _PAPERS_ROWS),
        *(_training(options, "cifar10_recommended", variant) for variant in _VARIANTS),
    ]


def _options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, required=True, help="it ends within this time")
    parser.add_argument("--out", type=path, required=True, help="the folder for all that it writes")
    parser.add_argument("--peer", type=path, default=sys.executable, help="a Python with PyTorch")
    parser.add_argument(
        "--only", nargs="+", metavar="START", help="the trials whose names start so"
    )
    parser.add_argument("--tiny", action="store_true", help="only show that it runs, as on a CPU")
    return parser.parse_args()


def _machine(options: argparse.Namespace, deadline: float) -> Mapping[str, object]:
    """Another process asks JAX, so that this one never holds the accelerator."""
    trial = Trial("machine", [sys.executable, "-c", _DESCRIBE], 2)
    outcome = attempt(trial, options.out, min(60 * trial.most_minutes, deadline - time.monotonic()))
    if not (found := outcome.figures):
        sys.exit(f"JAX could not describe this machine ({outcome.status}).")
    if found["platform"] == "cpu" and not options.tiny:
        sys.exit("JAX finds no GPU or TPU. Install JAX for yours, or give --tiny to try a CPU.")
    setting = json.dumps(found | {"tiny": options.tiny}).encode()
    if (stored := options.out / "machine.json").exists() and stored.read_bytes() != setting:
        sys.exit(f"{options.out} has results from another machine or size. Give another --out.")
    write_whole(stored, setting)
    return json.loads(setting)


def main() -> None:
    options = _options()
    deadline = time.monotonic() + 60 * options.minutes
    for ending in (signal.SIGTERM, signal.SIGHUP):  # So that the trial in hand ends too.
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda *_: sys.exit("Stopped."))
    machine = _machine(options, deadline)
    trials = trials_for(options, str(machine["platform"]))

    def written_table() -> str:
        outcomes = outcomes_in(options.out)
        text = page(machine, {trial.name: outcomes.get(trial.name, Outcome()) for trial in trials})
        write_whole(options.out / "table.md", text.encode())
        return text

    chosen = [trial for trial in trials if trial.name.startswith(tuple(options.only or [""]))]
    for _ in run_trials(chosen, options.out, deadline):
        written_table()
    print(written_table())


if __name__ == "__main__":
    main()
