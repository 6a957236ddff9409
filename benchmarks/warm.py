"""The CPU time of one photo through a loaded model, and through its ONNX file, as a JSON line."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime

import ensmix
from ensmix.io import pictures

_ROUNDS = 20


def cpu_ms(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "export", "photo"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    # With one thread, the file takes the least CPU time.
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(arguments.export / "model.onnx", options)
    run = ensmix.load_run(arguments.run)
    pixels = pictures.decode(arguments.photo, run.data.input_shape)[None]
    from_export, from_run = ensmix.load_model(arguments.export), ensmix.load_model(run)
    calls = {
        "file_ms": lambda: session.run(None, {"inputs": pixels}),
        "export_ms": lambda: from_export.predict(arguments.photo),
        "run_ms": lambda: from_run.predict(arguments.photo),
        "arrays_ms": lambda: run.predict(pixels),
    }
    rounds = [[*map(cpu_ms, calls.values())] for _ in range(_ROUNDS)]
    print(
        json.dumps(dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True)))
    )


if __name__ == "__main__":
    main()
