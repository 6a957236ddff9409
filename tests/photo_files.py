"""Small pictures in folders, and a model that is fitted to them in a moment."""

import itertools
import re
from pathlib import Path

import numpy as np
from PIL import Image

import ensmix
from ensmix.data.images import Photos
from ensmix.data.loading import load_dataset

CLASSES = ("<b>x", "=SUM(A1)", "10")
QUICK = {
    "network.name": "convnet",
    "network.widths": (4,),
    "optimizer.name": "sgd",
    "ensemble.size": 2,
    "train.epochs": 4,
    "train.batch_size": 16,
    "evaluate.batch_size": 16,
    "damage.size": 4,
    "runtime.devices": 1,
    "data.test_share": 0.25,
    "data.calibration_share": 0.25,
}


def picture(channel, seed, size=(12, 9)):
    """Noise with a tint of its class's colour, and at times of another's."""
    random = np.random.default_rng([channel, seed])
    tint = 45 * (np.arange(3) == channel) + random.uniform(0, 60, 3)
    return Image.fromarray((random.uniform(0, 128, (size[1], size[0], 3)) + tint).astype(np.uint8))


def write_photos(root, classes=CLASSES, count=10, first=0):
    for channel, name in enumerate(classes):
        Path(root, name).mkdir(parents=True, exist_ok=True)
        for seed in range(first, first + count):
            picture(channel, seed, (12 + seed % 3, 9)).save(Path(root, name, f"{seed}.png"))
    return Path(root)


def touch(*patterns):
    """Empty files, which are enough for listing. Braces expand as in a shell."""
    for pattern in patterns:
        for parts in itertools.product(*(p.split(",") for p in re.split("[{}]", pattern))):
            (file := Path("".join(parts))).parent.mkdir(parents=True, exist_ok=True)
            file.touch()


def read(path="photos", stored=None, **keys):
    """For each file its split and class, the notes, and the data set."""
    source = Photos(path=str(path), **{"size": 8} | keys)
    data = load_dataset(source, needs_validation=True, stored=stored)
    files = {file: (split, label) for split, rows in data.rows().items() for file, label, _ in rows}
    return files, " ".join(data.info.notes), data


def fit_quickly(data, workdir, changes=None, **options):
    return ensmix.fit(
        data,
        workdir,
        **{"weights": None, "size": 8, "max_error": 0.06} | options,
        overrides=QUICK | (changes or {}),
    )


def frozen_options(folder):
    """For the tiny DINOv2 in `folder`."""
    keys = {"runtime.devices": 1, "train.epochs": 12, "train.folds": 3, "damage.size": 4}
    keys |= {"data.dir": str(folder / "cache"), "network.widths": (), "encoder.depths": (1, 0.5)}
    keys |= {"ensemble.size": 4, "predictor.false_alarms": 0.05}
    return {"weights": folder / "dinov2", "size": 8, "overrides": keys}


def fit_frozen(folder, workdir, data=None, **options):
    data = folder / "photos" if data is None else data
    return ensmix.fit(data, workdir, **frozen_options(folder) | options)
