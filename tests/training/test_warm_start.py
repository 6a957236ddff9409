import json
from pathlib import Path

import jax
import numpy as np
import pytest

import ensmix
import ensmix.recipes
from ensmix import InputError
from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Preprocess
from ensmix.runs.folder import RunFolder
from ensmix.training.train import prepare
from ensmix.training.warm_start import first_state
from tests.dinov2_files import write_dinov2
from tests.jobs import prepared
from tests.photo_files import write_photos
from tests.tiny import train_tiny

DEEP = {"ensemble.name": "deep", "augment.chain": "", "train.epochs": 1}


def started(changes, workdir="run"):
    setup, _ = prepared(changes, workdir)
    source = (
        f"{workdir}/start" if changes.get("train.shared_epochs") else changes["train.start_from"]
    )
    return jax.device_get(first_state(setup, str(source)).variables)


def test_a_soups_members_start_from_one_network_that_is_trained_first():
    changes = DEEP | {"train.shared_epochs": 3, "predictor.name": "soup", "predictor.batches": 5}
    run, start = train_tiny("run", changes), ensmix.load_run("run/start")
    assert (len(start.history), len(run.history), start.config.ensemble.size) == (3, 1, 1)
    both = sum(epoch["seconds"] for epoch in start.history + run.history)
    assert run.results["cost"]["train_seconds"] == pytest.approx(both)
    assert run.history[0]["train"]["loss"] < start.history[0]["train"]["loss"]

    variables, given = started(changes), jax.device_get(start.model.variables)
    for member in ("member_0", "member_1"):
        own = {collection: tree[member] for collection, tree in variables.items()}
        jax.tree.map(np.testing.assert_array_equal, own, given)

    # A BatchEnsemble takes the kernels and the norms, and draws its own factors.
    own = started({"train.start_from": "run/start"}, "other")["params"]["network"]
    given = given["params"]["network"]
    np.testing.assert_array_equal(own["stem"]["kernel"], given["stem"]["kernel"])
    np.testing.assert_array_equal(own["stem_norm"]["member_scale"][1], given["stem_norm"]["scale"])
    assert 0.005 < own["stem"]["r"].std() < 0.05


@pytest.mark.slow
def test_a_new_run_anneals_from_the_start():
    bayesian = {"ensemble.name": "rank1_bayesian", "augment.chain": "", "train.epochs": 1}
    assert train_tiny("first", bayesian).model.variables["progress"]["passes"] == 6
    assert started(bayesian | {"train.start_from": "first"})["progress"]["passes"] == 0


def test_another_architecture_is_refused(tiny_run):
    with pytest.raises(InputError, match=r"no params\.network\..*kernel of shape"):
        train_tiny("run", {"train.start_from": tiny_run.workdir, "network.widths": (5,)})
    with pytest.raises(InputError, match="would be lost"):
        train_tiny(
            "run",
            {"train.start_from": tiny_run.workdir, "ensemble.name": "single", "ensemble.size": 1},
        )
    assert not Path("run").exists()


def test_a_start_changes_only_the_values_that_nobody_chose():
    def chosen(config):
        experiment = Experiment.parse(config)
        return experiment.ensemble.keys["random_sign_init"], experiment.data.keys["normalise"]

    start = {"train.start_from": "run"}
    assert chosen(ensmix.load_config("cifar100_be")) == (-0.75, "own")
    assert chosen(ensmix.load_config("cifar100_be", start)) == (-0.02, "start")
    own = {"ensemble.random_sign_init": "-0.75", "data.normalise": "own"}
    assert chosen(ensmix.load_config("cifar100_be", start | own)) == (-0.75, "own")

    config = ensmix.recipes.cifar10("cpu")
    assert "random_sign_init: -0.5\n" in str(config)
    config.train.start_from = "run"
    assert chosen(config) == (-0.02, "start")
    config.ensemble.random_sign_init = -0.5
    assert chosen(config) == (-0.5, "start")


@pytest.mark.parametrize("scale", ensmix.recipes.SCALES)
def test_pretrained_members_begin_close_to_their_weights_but_apart(scale):
    weights, photos = write_dinov2("tiny"), write_photos("photos", "ab", 12)
    stated = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    Path("tiny/preprocessor_config.json").write_text(json.dumps(stated))
    config = ensmix.recipes.pretrained(weights, photos, scale)
    config.data.size = 8
    setup, _ = prepare(Experiment.parse(config), RunFolder(Path("run")))
    assert setup.trainer.preprocess == Preprocess((0.5,) * 3, (0.25,) * 3)
    if scale == "cpu":
        model = setup.model(first_state(setup, config.train.start_from))
        first, second = np.asarray(model.features(np.full((1, 8, 8, 3), 0.3, "f4")))[0]
        assert 0 < np.linalg.norm(first - second) < 0.15 * np.linalg.norm(first)
