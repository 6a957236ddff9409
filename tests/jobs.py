"""Parts of a run, for tests that need no whole one."""

from pathlib import Path

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import DatasetInfo, Preprocess
from ensmix.data.loading import load_dataset
from ensmix.runs.folder import RunFolder
from ensmix.runtime.devices import Devices
from ensmix.training.job import compile_job
from ensmix.training.setup import build_trainer
from ensmix.training.train import prepare
from tests.tiny import tiny_config


def prepared(changes=None, workdir="run"):
    """The setup and the scoring plan."""
    return prepare(Experiment.parse(tiny_config(changes)), RunFolder(Path(workdir)))


def compiled(changes=None, workdir="run"):
    return compile_job(prepared(changes, workdir)[0])


def data_of(experiment):
    return load_dataset(experiment.data.make(), needs_validation=experiment.needs_validation)


def info_of(config):
    """What a shipped experiment's data is like, without reading it."""
    shape, classes = {
        "digits": ((8, 8, 1), 10),
        "moons": ((2,), 2),
        "arrays": ((5,), 3),
        "cifar10": ((32, 32, 3), 10),
        "cifar100": ((32, 32, 3), 100),
        "tfds": ((config.data.get("size"),) * 2 + (3,), 1000),
    }[config.data.name]
    return DatasetInfo(
        class_names=tuple(map(str, range(classes))),
        input_shape=shape,
        input_dtype="uint8",
        preprocess=Preprocess((0.5,) * shape[-1], (0.25,) * shape[-1]),
        counts={"train": 50_000, "validation": 2500},
        checksum="",
        group_names=(),
        is_of_photos=False,
        cropped=False,
        levels="full",
        notes=(),
        warnings=(),
        bursts=None,
    )


def trainer_of(config, devices=None):
    return build_trainer(Experiment.parse(config), info_of(config), devices or Devices.first(8))
