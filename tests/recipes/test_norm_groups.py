"""The larger scales take shared batch norm's statistics in eight groups."""

import json
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

import ensmix
from ensmix import InputError, PreemptedError, load_config
from ensmix.cli import main
from ensmix.config.loading import load_experiment
from ensmix.config.spec import built_in
from ensmix.io.lookup import shipped_experiments
from ensmix.layers.batch_norm import SharedBatchNorm, groups_in
from ensmix.runtime.devices import Devices
from ensmix.studies.plan import plan
from ensmix.studies.rows import LoadedRow
from tests.cifar_files import write_cifar
from tests.jobs import trainer_of
from tests.tiny import assert_same_run, stopping_at

SMALL = {
    "network.name": "convnet",
    "network.widths": (4,),
    "train.epochs": 2,
    "train.batch_size": 64,
    "shift.source": "none",
    "runtime.devices": 1,
}
ONE_GROUP = {"ensemble.norm_groups": 1}


@pytest.mark.parametrize(("scale", "groups"), [("paper", 8), ("gpu", 8), ("fitted", 1)])
def test_every_experiment_on_cifar_has_them(scale, groups):
    names = [name for name in shipped_experiments() if "cifar" in name and "fast" not in name]
    assert {load_config(f"{name}:{scale}").ensemble.norm_groups for name in names} == {groups}


@pytest.mark.parametrize(
    ("changes", "groups"),
    [
        *(({"ensemble.name": name}, 8) for name in built_in("ensemble") if name != "by_part"),
        ({"ensemble.name": "by_part", "ensemble.size": 3}, 8),
        ({"ensemble.sync_batch_norm": True}, 1),
        ({"train.batch_size": 100}, 4),
        ({"train.batch_size": 33}, 1),
    ],
)
def test_the_groups_that_reach_the_batch_norms(changes, groups):
    trainer, sampler = trainer_of(load_config("cifar10_be", SMALL | changes), Devices.first(1))
    found = set()

    def spy(call, args, kwargs, context):
        if isinstance(context.module, SharedBatchNorm) and context.method_name == "__call__":
            found.add(groups_in(len(args[0]), context.module.groups))
        return call(*args, **kwargs)

    inputs = np.zeros((sampler.rows, sampler.members, 8, 8, 3))
    with nn.intercept_methods(spy):
        jax.eval_shape(lambda: trainer.ensemble.init(jax.random.key(0), inputs, train=True))
    assert found == {groups}


def train(workdir, changes=None):
    return ensmix.train(load_config("cifar10_be", SMALL | (changes or {})), workdir)


@pytest.fixture
def begun(tmp_path):
    """A run that began before the groups were a default, and stopped in its first epoch."""
    write_cifar(tmp_path / "data")
    with stopping_at(1), pytest.raises(PreemptedError):
        train("runs/begun", ONE_GROUP)
    file = Path("runs/begun/config.json")
    record = json.loads(file.read_text())
    file.write_text(json.dumps(record | {"format": 1}))
    return file.parent


def test_a_run_that_began_without_them_goes_on_without_them(begun, capsys):
    flags = [f"--config.{key}={value}" for key, value in SMALL.items()]
    command = ["train", "--config=cifar10_be", f"--workdir={begun}", *flags]
    assert main([*command, "--config.ensemble.norm_groups=8"]) == 2
    assert "norm_groups (1 there, 8 here)" in capsys.readouterr().err
    assert main(command) == 0
    assert "keeps the old value: ensemble.norm_groups" in capsys.readouterr().err
    assert_same_run(train(begun), train("unbroken", ONE_GROUP))
    with pytest.raises(InputError, match=r"norm_groups \(1 there, 8 here\)"):
        train("unbroken")


def test_so_does_the_whole_of_its_table_unless_a_row_asks_otherwise(begun):
    def planned(*rows):
        loaded = [
            LoadedRow(name, load_experiment(name, SMALL | changes), name) for name, changes in rows
        ]
        steps = plan(loaded, 2, begun.parent)
        return [(step.action, step.experiment.ensemble.keys["norm_groups"]) for step in steps]

    own, other, explicit = ("cifar10_be", {}), ("cifar10_mixup1", {}), {"ensemble.norm_groups": 8}
    assert planned(own, other) == [("resume", 1), *[("train", 1)] * 3]
    assert planned(other) == planned(("cifar10_be", explicit)) == [("train", 8)] * 2
    assert planned(("cifar10_be", ONE_GROUP), own)[:2] == [("resume", 1), ("train", 8)]
