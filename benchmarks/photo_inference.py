"""Time the frozen encoder and the models that are built on it, and print JSON lines."""

import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import ensmix
from benchmarks.jobs import NOISE, set_up
from benchmarks.measuring import Commands, median_seconds, peak_host_bytes, print_line, seconds
from ensmix.config.experiment import Experiment
from ensmix.io import pictures
from ensmix.photos import recipes
from ensmix.photos.plan import DINOV2

_LOADED_ROUNDS, _FILE_ROUNDS = 20, 50


def encoder(name: str, size: int, images: int, repeats: int) -> None:
    """Time the frozen encoder as `fit` runs it."""
    random, recipe = np.random.default_rng(0), recipes.frozen(DINOV2, size, 1000)
    recipe["encoder"]["name"] = name
    with tempfile.TemporaryDirectory() as cache:
        recipe["data"] = {"name": NOISE, "count": 200, "side": size}
        recipe["data"] |= {"normalise": "imagenet", "dir": cache}
        setup = set_up(Experiment.parse(recipe))
        model = setup.model(setup.trainer.abstract_state)

        def encode() -> None:
            """Draws new images each time, so that they are written to the cache, and not read."""
            batch = random.integers(256, size=(images, size, size, 3), dtype=np.uint8)
            setup.inference.vectors(model, batch)

        rate = images / median_seconds(encode, repeats)
    print_line(
        encoder=name,
        device=setup.devices.platform,
        images_per_s=round(rate, 1),
        peak_gb=round(peak_host_bytes() / 1e9, 2),
    )


def loaded(run: Path, export: Path, photo: Path) -> None:
    """Measure the CPU time of one photo in a loaded model, and in its bare ONNX file."""
    # With one thread, the file takes the least CPU time.
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export / "model.onnx", options)
    opened = ensmix.load_run(run)
    pixels = pictures.decode(photo, opened.data.input_shape)[None]
    from_export, from_run = ensmix.load_model(export), ensmix.load_model(opened)
    calls = {
        "file_ms": lambda: session.run(None, {"inputs": pixels}),
        "export_ms": lambda: from_export.predict(photo),
        "run_ms": lambda: from_run.predict(photo),
        "arrays_ms": lambda: opened.predict(pixels),
    }
    medians = np.median([[*map(_cpu_ms, calls.values())] for _ in range(_LOADED_ROUNDS)], axis=0)
    print_line(**dict(zip(calls, medians, strict=True)))


def onnx(files: list[Path], threads: int) -> None:
    """Time ONNX files on one image, in turns, and print how much faster each is than the first."""
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # They take turns.
    sessions = [onnxruntime.InferenceSession(file, options) for file in files]
    shape = (1, *sessions[0].get_inputs()[0].shape[1:])
    inputs = {"inputs": np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)}
    calls = [functools.partial(session.run, None, inputs) for session in sessions]
    medians = np.median([[*map(seconds, calls)] for _ in range(_FILE_ROUNDS)], axis=0)
    for file, median in zip(files, medians, strict=True):
        print_line(
            file=str(file),
            ms=round(1000 * median, 2),
            speed=round(medians[0] / median, 2),
            mb=round(file.stat().st_size / 1e6, 2),
        )


def _cpu_ms(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def main() -> None:
    commands = Commands(__doc__)
    parser = commands.add(encoder)
    parser.add_argument("--name", default="dinov2", choices=("dinov2", "dinov2_int8"))
    parser.add_argument("--size", type=int, default=recipes.DINOV2_SIDE)
    parser.add_argument("--images", type=int, default=32, help="in each timed call")
    parser.add_argument("--repeats", type=int, default=5)
    parser = commands.add(loaded)
    for name in ("run", "export", "photo"):
        parser.add_argument(name, type=Path)
    parser = commands.add(onnx)
    parser.add_argument("files", nargs="+", type=Path, help="the model.onnx of some exports")
    parser.add_argument("--threads", type=int, default=1)
    commands.run()


if __name__ == "__main__":
    main()
