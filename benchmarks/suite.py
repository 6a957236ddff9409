"""Measure the speed and overheads of training on this device, and print them as tables.

Each measurement is a process of its own. Rivals take turns, and a ratio is one of medians.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.flops import forward_flops
from benchmarks.measuring import markdown_table

Line = dict[str, Any]
Command = Sequence[object]

# Depth, width, and the images a step on a CPU. An accelerator takes the paper's 128.
_NETWORKS = ((16, 1, 32), (16, 4, 16), (28, 10, 8))
_TRAIN, _PREDICT = "train_member_images_per_s", "predict_member_images_per_s"


class Bench:
    def __init__(self, options: argparse.Namespace, cache: str) -> None:
        self.options, self.cache = options, cache
        self.peaks = {python: self.measure(python, "flops") for python in options.python}

    def measure(self, python: str, module: str, *flags: object, cache: str = "") -> Line:
        """Returns the benchmark's JSON line, which is empty if it ran out of time."""
        command = [python, "-m", f"benchmarks.{module}", *map(str, flags)]
        print(*command[2:], end=" ", file=sys.stderr, flush=True)
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": cache or self.cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.2",
        }
        try:
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                cwd=Path(__file__).parent.parent,
                env=environment,
                timeout=self.options.timeout,
            )
        except subprocess.TimeoutExpired:
            print("ran out of time", file=sys.stderr)
            return {}
        if done.returncode:
            raise SystemExit(f"failed:\n{done.stderr}")
        print(done.stdout, end="", file=sys.stderr)
        return json.loads(done.stdout)

    def in_turns(self, rivals: Mapping[str, Command]) -> dict[str, Line]:
        """Returns each rival's median rates, and the rest of its first line, which compiled."""
        lines: dict[str, list[Line]] = {name: [] for name in rivals}
        for _ in range(self.options.rounds):
            for name, (python, module, *flags) in rivals.items():
                if all(lines[name]):
                    lines[name].append(self.measure(str(python), str(module), *flags))
        return {
            name: runs[0] | {k: statistics.median(r[k] for r in runs) for k in (_TRAIN, _PREDICT)}
            if all(runs)
            else {}
            for name, runs in lines.items()
        }

    def flags(self, depth: int, width: int, cpu_images: int) -> list[object]:
        on_cpu = all(peak["kind"] == "cpu" for peak in self.peaks.values())
        sizes = ["--depth", depth, "--width", width, "--images", cpu_images if on_cpu else 128]
        return [*sizes, "--repeats", self.options.repeats]


def throughput(bench: Bench) -> Iterator[list[str]]:
    yield [
        *("network", "dtype", "library", "train /s", "x peer", "of peak"),
        *("predict /s", "x peer", "compile", "memory"),
    ]
    for dtype in bench.options.dtypes:
        peak = max(peaks[dtype] for peaks in bench.peaks.values())
        for depth, width, images in _NETWORKS:
            flags = [*bench.flags(depth, width, images), "--dtype", dtype]
            rivals = {
                f"ensmix, JAX {p['jax']}": [py, "step", *flags] for py, p in bench.peaks.items()
            }
            if bench.options.peer:
                rivals["torch-uncertainty"] = [bench.options.peer, "peer_step", *flags]
            lines = bench.in_turns(rivals)
            peer = lines.get("torch-uncertainty")
            for library, line in lines.items():
                row = [f"WRN-{depth}-{width}", dtype, library]
                if not line:
                    yield [*row, f"over {bench.options.timeout} s", *[""] * 6]
                    continue
                train, predict = (
                    [f"{line[k]:,.1f}", f"{line[k] / peer[k]:.2f}" if peer else ""]
                    for k in (_TRAIN, _PREDICT)
                )
                # A training step is taken as three forward passes.
                share = f"{3 * forward_flops(depth, width) * line[_TRAIN] / peak:.0%}"
                compiling = f"{line['compile_s']:.0f} s" if "compile_s" in line else ""
                yield [*row, *train, share, *predict, compiling, f"{line['peak_gb']:.1f} GB"]


def overheads(bench: Bench) -> Iterator[list[str]]:
    columns = [_overheads(bench, python) for python in bench.peaks]
    yield ["measure", *(f"JAX {peak['jax']}" for peak in bench.peaks.values())]
    for name in columns[0]:
        yield [name, *(column[name] for column in columns)]


def _overheads(bench: Bench, python: str) -> dict[str, str]:
    step = [python, "step", *bench.flags(*_NETWORKS[1])]
    steps = bench.in_turns({"ensemble": step, "plain": [*step, "--plain"]})
    measure = functools.partial(bench.measure, python, "overheads")
    epoch, gate = measure("epoch"), measure("gate")
    with tempfile.TemporaryDirectory() as empty:
        first, second = (measure("start", cache=empty) for _ in range(2))
    # A tiny network, so that what could grow too fast is not hidden behind convolutions.
    base, images, classes = (
        measure("epoch", "--widths=4", "--epochs=2", *flags)
        for flags in ((), ("--images=50000",), ("--classes=100",))
    )
    return {
        "plain network's rate / BatchEnsemble's": ratio(
            steps["plain"], steps["ensemble"], _TRAIN, "/s"
        ),
        "whole epoch / bare steps": ratio(epoch, epoch, "epoch_s", "s", "bare_s"),
        "CAMixup's epoch / Mixup's": ratio(gate, gate, "camixup_s", "s", "mixup_s"),
        "the same, validating in thirds": ratio(gate, gate, "in_thirds_s", "s", "mixup_s"),
        "second start / first": ratio(second, first, "start_s", "s"),
        "10 x the images: epoch": ratio(images, base, "epoch_s", "s"),
        "10 x the images: memory": ratio(images, base, "peak_gb", "GB"),
        "10 x the classes: epoch": ratio(classes, base, "epoch_s", "s"),
        "10 x the classes: memory": ratio(classes, base, "peak_gb", "GB"),
    }


def ratio(top: Line, bottom: Line, key: str, unit: str, other_key: str = "") -> str:
    if not (top and bottom):
        return "out of time"
    a, b = top[key], bottom[other_key or key]
    return f"{a / b:.2f} ({a:,.1f} / {b:,.1f} {unit})"


def main() -> None:
    tables = {"throughput": throughput, "overheads": overheads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=os.path.abspath, help="a Python that has torch-uncertainty")
    parser.add_argument(
        "--python", type=os.path.abspath, nargs="+", default=[sys.executable], help="with ensmix"
    )
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each rival takes")
    parser.add_argument("--repeats", type=int, default=5, help="timed steps a turn")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one measurement")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        bench = Bench(options, cache)
        for peak in bench.peaks.values():
            rates = ", ".join(f"{peak[d] / 1e9:,.0f} GFLOP/s in {d}" for d in options.dtypes)
            print(f"Matrix products on {peak['kind']}, JAX {peak['jax']}: {rates}.")
        for name in options.tables:
            headings, *rows = tables[name](bench)
            print(f"\n{markdown_table(headings, rows)}", flush=True)


if __name__ == "__main__":
    main()
