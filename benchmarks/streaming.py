"""Measure the peak memory and the rate of streaming N and 10 N images; print a JSON line for each.

The images are JPEGs of noise in a TFDS data set, which is written to a temporary folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.tfds_files import write_tfds

_SIDE = 128


def measure(folder: Path, images: int) -> dict[str, float]:
    write_tfds(folder, counts={"train": images, "test": 256}, side=_SIDE, encoding="JPEG")
    changes = {
        "data.name": "tfds",
        "data.dataset": "colours",
        "data.dir": folder,
        "data.validation_size": 256,
        "network.stem_stride": 16,  # So small a step that what could grow is not hidden by it.
        "runtime.stream": True,
        "train.epochs": 1,
    }
    flags = (f"--config.{key}={value}" for key, value in changes.items())
    command = ["-m", "ensmix.main", "--config=digits_camixup", f"--workdir={folder}/run", *flags]
    uncached = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    process = subprocess.Popen([sys.executable, *command], stdout=sys.stderr, env=uncached)
    peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
    seconds = json.loads((folder / "run/results.json").read_text())["cost"]["train_seconds"]
    return {
        "images": images,
        "decoded_gb": round(images * _SIDE**2 * 3 / 1e9, 2),
        "peak_gb": round(peak_kib * 1024 / 1e9, 3),
        "images_per_s": round(images / seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    fewer = parser.parse_args().images
    for images in (fewer, 10 * fewer):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(Path(folder), images)), flush=True)


if __name__ == "__main__":
    main()
