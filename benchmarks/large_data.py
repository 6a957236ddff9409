"""Measure the memory and time of whole commands on large data, and print them as JSON lines.

The data is noise in a temporary folder. Where a network is trained, it is tiny, so that its step
does not hide what could grow with the data.
"""

import json
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.measuring import Commands, cost_of, print_line

_ENSMIX = (sys.executable, "-m", "ensmix.main")
_STREAMED_SIDE = 128
_SHIFTED_CLASSES = 100


def streaming(images: int) -> None:
    """Train for an epoch on JPEGs that are streamed from TFDS, and then on ten times as many."""
    for count in (images, 10 * images):
        with tempfile.TemporaryDirectory() as folder:
            _in_another_process(_write_jpegs, Path(folder), count)
            keys = {
                "data.name": "tfds",
                "data.dataset": "colours",
                "data.dir": folder,
                "data.validation_size": 256,
                "network.stem_stride": 16,
                "runtime.stream": True,
            }
            cost = _train_an_epoch("digits_camixup", keys, run := Path(folder, "run"))
            seconds = json.loads((run / "results.json").read_bytes())["cost"]["train_seconds"]
        print_line(
            images=count,
            decoded_gb=round(count * _STREAMED_SIDE**2 * 3 / 1e9, 2),
            peak_gb=cost["peak_gb"],
            images_per_s=round(count / seconds),
        )


def shift(images: int) -> None:
    """Run `ensmix evaluate` on 75 corrupted sets. At the published size, they take 2.3 GB."""
    keys = {
        "data.name": "benchmarks.jobs:Noise",
        "data.classes": _SHIFTED_CLASSES,
        "data.train_size": 128,
        "network.name": "convnet",
        "network.widths": "4,",
        "network.stem_stride": 4,
        "shift.source": "none",
    }
    with tempfile.TemporaryDirectory() as folder:
        sets, run = Path(folder, "sets"), Path(folder, "run")
        _in_another_process(_write_corrupted_sets, sets, images)
        _train_an_epoch("cifar100_be:cpu", keys, run)
        print_line(**cost_of(*_ENSMIX, "evaluate", run, f"--data={sets}"))


def score(rows: int, classes: int) -> None:
    """Run `ensmix score` on the same predictions as an .npz and as a CSV."""
    with tempfile.TemporaryDirectory() as folder:
        _in_another_process(_write_predictions, Path(folder), rows, classes)
        for kind in ("npz", "csv"):
            file = Path(folder, f"scores.{kind}")
            size = round(file.stat().st_size / 1e6)
            print_line(file=kind, file_mb=size, **cost_of(*_ENSMIX, "score", file))


def photos(images: int, classes: int, width: int) -> None:
    """Run `fit` and `audit` on tiny photos, with empty caches and a DINOv2 of one random block."""
    with tempfile.TemporaryDirectory() as folder:
        _in_another_process(_write_photos, Path(folder), images, classes, width)
        for command, out in (("fit", "--workdir"), ("audit", "--out")):
            flags = f"--weights={folder}/dinov2", "--size=28", f"{out}={folder}/{command}"
            cache = str(Path(folder, f"{command}-cache"))
            cost = cost_of(*_ENSMIX, command, Path(folder, "photos"), *flags, ENSMIX_DATA_DIR=cache)
            print_line(command=command, images=images, **cost)


def _train_an_epoch(config: str, keys: Mapping[str, object], run: Path) -> dict[str, float]:
    flags = [f"--config.{key}={value}" for key, value in {**keys, "train.epochs": 1}.items()]
    command = [*_ENSMIX, "train", f"--config={config}", f"--workdir={run}", *flags]
    return cost_of(*command, JAX_ENABLE_COMPILATION_CACHE="false")


def _in_another_process(write: Callable[..., None], *arguments: object) -> None:
    """Keeps this process small, since a child's peak memory starts from its parent's.

    For the same reason, each writer imports what it needs itself.
    """
    with multiprocessing.Pool(1) as pool:
        pool.apply(write, arguments)


def _write_jpegs(folder: Path, count: int) -> None:
    from tests.tfds_files import write_tfds

    write_tfds(folder, counts={"train": count, "test": 256}, side=_STREAMED_SIDE, encoding="JPEG")


def _write_photos(folder: Path, count: int, classes: int, width: int) -> None:
    from PIL import Image

    from tests.dinov2_files import CONFIG, random_tensors, write_dinov2

    config = CONFIG | {
        "hidden_size": width,
        "num_hidden_layers": 1,
        "patch_size": 14,
        "image_size": 42,
    }
    write_dinov2(folder / "dinov2", config, random_tensors(config))
    random = np.random.default_rng(0)
    tints = random.integers(80, size=(classes, 3))
    for number in range(count):
        (of_class := folder / "photos" / str(number % classes)).mkdir(parents=True, exist_ok=True)
        blotches = random.integers(170, size=(6, 6, 3)) + tints[number % classes]
        Image.fromarray(blotches.astype(np.uint8)).resize((28, 28)).save(of_class / f"{number}.jpg")


def _write_corrupted_sets(folder: Path, count: int) -> None:
    from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES

    folder.mkdir()
    rows = count * len(SEVERITIES)
    images = np.random.default_rng(0).integers(0, 256, (rows, 32, 32, 3), np.uint8)
    for corruption in CORRUPTIONS:
        np.save(folder / f"{corruption}.npy", images)
    np.save(folder / "labels.npy", np.arange(rows) % _SHIFTED_CLASSES)


def _write_predictions(folder: Path, rows: int, classes: int) -> None:
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    logits = 3 * random.standard_normal((rows, classes), np.float32)
    labels = (0.7 * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.savez(folder / "scores.npz", probs=probs, labels=labels)
    columns = {"label": labels} | {f"class {n}": probs[:, n] for n in range(classes)}
    pyarrow.csv.write_csv(pa.table(columns), folder / "scores.csv")


def main() -> None:
    commands = Commands(__doc__)
    commands.add(streaming).add_argument("--images", type=int, default=5000)
    commands.add(shift).add_argument("--images", type=int, default=10_000, help="in each set")
    parser = commands.add(photos)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument(
        "--width", type=int, default=16, help="of the encoder; the default's is 384"
    )
    parser = commands.add(score)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, default=10)
    commands.run()


if __name__ == "__main__":
    main()
