import csv

import jax
import numpy as np
import pytest

from benchmarks.flops import forward_flops
from ensmix import load_config
from ensmix.config.experiment import Experiment
from ensmix.config.identity import deciding_keys
from ensmix.io.lookup import shipped_experiments
from ensmix.recipes import SCALES
from ensmix.runtime.feed import abstract_examples
from ensmix.studies.shipped import TABLES
from tests.jobs import info_of, trainer_of
from tests.tiny import ROOT

ROWS = {
    "be": {},
    "mixup02": {"mixup": 0.2},
    "mixup1": {"mixup": 1},
    "camixup02": {"camixup": 0.2},
    "camixup1": {"camixup": 1},
    "augmix": {"augmix": None},
    "augmixup": {"augmix": None, "mixup": 0.2},
    "caugmixup": {"augmix": None, "camixup": 0.2},
}
# Between them, they have every network, ensemble, augmentation and optimizer of an experiment.
TRACED = (
    "cifar10_caugmixup:paper",
    "cifar10_multi_view_sharpened:cpu",
    "cifar5_ex_mixup_v2:paper",
    "cifar5_mimo:cpu",
    "digits_mixup:paper",
    "imagenet_camixup:paper",
    "moons_ensemble:paper",
    "moons_ex_mixup_v1:paper",
    "vectors:paper",
)
EVERY_ONE = [f"{name}:{scale}" for name in shipped_experiments() for scale in SCALES]


def components_of(name):
    config = load_config(name)
    return {config.network.name, config.ensemble.name, config.optimizer.name, *config.augment.chain}


@pytest.mark.parametrize("name", EVERY_ONE)
def test_every_experiment_builds_for_eight_devices(name):
    config = load_config(name)
    trainer, sampler = trainer_of(config)
    Experiment.parse(config).make_predictor().check(trainer.ensemble, info_of(config))
    assert sampler.rows % 8 == 0


def test_the_experiments_that_are_traced_cover_every_component_in_use():
    assert set.union(*map(components_of, TRACED)) == set.union(*map(components_of, EVERY_ONE))


@pytest.mark.parametrize(
    "name", [*TRACED, *(pytest.param(name, marks=pytest.mark.slow) for name in EVERY_ONE)]
)
def test_a_step_keeps_the_states_shapes(name):
    # Tracing takes as long as a network is deep, and depth is tested with the networks.
    config = load_config(name)
    if config.network.name == "wide_resnet":
        config.network.depth = 10
    if config.network.name == "resnet":
        config.network.blocks = (1,)
    trainer, sampler = trainer_of(config)
    state = jax.eval_shape(trainer.init, np.uint32(0))
    examples = abstract_examples(info_of(config), sampler.rows, sampler.members)
    assert jax.eval_shape(trainer.step, state, examples)[0] == state


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(
    ("data", "l2", "sign", "sync"),
    [("cifar10", 1e-4, -0.5, False), ("cifar100", 3e-4, -0.75, True)],
)
def test_the_paper_scale_is_table_3(data, l2, sign, sync, row):
    config = load_config(f"{data}_{row}")
    assert config.network.to_dict() == {
        "name": "wide_resnet",
        "dropout": 0,
        "depth": 28,
        "width": 10,
    }
    assert (config.ensemble.random_sign_init, config.ensemble.sync_batch_norm) == (sign, sync)
    assert (config.data.name, config.optimizer.l2, config.train.epochs) == (data, l2, 250)
    assert (config.data.validation_size, config.data.hold_out) == (2500, "if_needed")
    assert config.augment.chain == ("crop_flip", *ROWS[row])
    assert {name: config.augment[name].get("alpha") for name in ROWS[row]} == ROWS[row]

    trainer, sampler = trainer_of(config)
    assert sampler(0, 0).shape == (128, 4)
    assert len(set(sampler(0, 0).ravel())) == 128
    starts = np.array([0.5, 1, 80, 160, 200]) * sampler.steps_per_epoch
    np.testing.assert_allclose(trainer.learning_rate(starts), [0.05, 0.1, 0.01, 1e-3, 1e-4], 0.01)
    np.testing.assert_allclose(trainer.learning_rate(starts[2:] - 1), [0.1, 0.01, 1e-3], 0.01)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("data", ["cifar10", "cifar100"])
def test_deep_ensembles_train_as_single_networks_do(data, row):
    config = load_config(f"{data}_de_{row}".removesuffix("_be"))
    assert config.augment == load_config(f"{data}_{row}").augment
    expected = {"name": "deep", "size": 4, "sampler": "independent"}
    assert config.ensemble.to_dict() == expected | {
        "average_losses": False,
        "norm_groups": 8,
        "converts_layers": True,
    }
    assert (config.data.name, config.optimizer.l2, config.train.epochs) == (data, 2e-4, 200)
    trainer, sampler = trainer_of(config)
    assert sampler(0, 0).shape == (512, 4)
    starts = np.array([59, 60, 120, 160]) * sampler.steps_per_epoch
    np.testing.assert_allclose(trainer.learning_rate(starts), 0.4 * 0.2 ** np.arange(4), 1e-5)


@pytest.mark.parametrize(("name", "index"), [("cifar10_control", 0), ("cifar10_recommended", 1)])
def test_a_shipped_recipe_is_the_row_that_equal_time_measured(name, index):
    row = TABLES["equal-time"].rows[index]
    measured = Experiment.parse(load_config(row.experiment, row.changes))
    shipped = Experiment.parse(load_config(f"{name}:fitted", {"shift.size": 500}))
    assert deciding_keys(shipped) == deciding_keys(measured)


def test_each_recipe_of_equal_time_has_the_rate_that_won_its_trials():
    with (ROOT / "docs/results/equal-time-trials.csv").open(newline="") as file:
        nll = {trial["method"]: float(trial["validation_nll"]) for trial in csv.DictReader(file)}
    for row in TABLES["equal-time"].rows:
        best = min((label for label in nll if label.startswith(f"{row.label}, rate")), key=nll.get)
        assert best == f"{row.label}, rate {row.changes['optimizer.kernel_rate']}"


def test_the_ensemble_view_papers_recipe():
    config = load_config("cifar5_ensemble")
    assert (config.network.blocks, config.network.width) == ((2, 2, 2, 2), 64)
    assert (config.train.epochs, config.ensemble.size, 2 * config.optimizer.l2) == (500, 10, 1e-4)
    assert config.paper.probe.neg.adversarial_accuracy == 0.141
    trainer, sampler = trainer_of(config)
    starts = np.array([0, 150, 300, 450]) * sampler.steps_per_epoch
    np.testing.assert_allclose(trainer.learning_rate(starts), 0.1 ** np.arange(1, 5), 1e-5)


@pytest.mark.parametrize("scale", ["cpu", "fitted"])
def test_rows_differ_only_in_their_augmentations(scale):
    plain, *others = (load_config(f"cifar10_{row}:{scale}").to_dict() for row in ROWS)
    for other in others:
        assert {key for key in plain if plain[key] != other[key]} == {"name", "paper", "augment"}
    assert plain["data"]["hold_out"] == "always"


@pytest.mark.parametrize("name", ["cifar100_caugmixup", "cifar10_de", "cifar5_ensemble"])
def test_the_gpu_scale_is_the_papers_recipe_within_one_budget(name):
    config, paper = load_config(f"{name}:gpu"), load_config(name)
    assert all(config[key] == paper[key] for key in ("data", "augment", "optimizer", "schedule"))
    assert (config.train.dtype, config.train.batch_size) == ("bfloat16", paper.train.batch_size)
    images = config.train.epochs * config.ensemble.size * (25_000 if "cifar5" in name else 50_000)
    assert 25e15 < 3 * images * forward_flops(config.network.depth, config.network.width) < 40e15
