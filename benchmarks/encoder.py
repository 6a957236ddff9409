"""Time the frozen encoder as `fit` runs it, and print one JSON line."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

if not __package__:  # Run by its path.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

import numpy as np

from benchmarks.measuring import median_seconds, peak_host_bytes
from ensmix.config.experiment import Experiment
from ensmix.recipes import photos as recipes
from ensmix.runs.folder import RunFolder
from ensmix.training.fit_recipe import DINOV2
from ensmix.training.prepare import prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=recipes.DINOV2_SIDE)
    parser.add_argument("--encoder", default="dinov2", choices=("dinov2", "dinov2_int8"))
    parser.add_argument("--images", type=int, default=32, help="in each timed call")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    size, random = arguments.size, np.random.default_rng(0)
    recipe = recipes.frozen(DINOV2, size, 1000)
    recipe["encoder"]["name"] = arguments.encoder

    with tempfile.TemporaryDirectory() as folder:
        recipe["data"] = {"name": "benchmarks.noise:Noise", "count": 200, "side": size}
        recipe["data"] |= {"normalise": "imagenet", "dir": folder}
        prepared = prepare(Experiment.parse(recipe), RunFolder(Path(folder, "run")))
        model = prepared.model(prepared.abstract_state)

        def encode() -> None:
            """New images each time, so that they are written to the cache, and not read."""
            images = random.integers(256, size=(arguments.images, size, size, 3), dtype=np.uint8)
            prepared.scorer.inference.vectors(model, images)

        rate = arguments.images / median_seconds(encode, arguments.repeats)
    figures = {"images_per_s": round(rate, 1), "peak_gb": round(peak_host_bytes() / 1e9, 2)}
    print(json.dumps(vars(arguments) | figures | {"device": prepared.devices.platform}))


if __name__ == "__main__":
    main()
