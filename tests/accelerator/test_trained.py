"""Runs that the accelerator trains, and their predictions there beside the CPU's."""

from pathlib import Path

import jax
import numpy as np
import pytest

import ensmix
from ensmix.config.spec import built_in
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.inference import Inference
from tests.dinov2_files import write_dinov2
from tests.jobs import data_of
from tests.photo_files import write_photos
from tests.tiny import train_tiny


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One that every predictor can use."""
    changes = {
        "ensemble.name": "deep",
        "network.widths": (16, 16),
        "network.dropout": 0.1,
        "runtime.devices": None,
    }
    return train_tiny(tmp_path_factory.mktemp("trained") / "run", changes)


@pytest.fixture(scope="module")
def splits(run):
    own = data_of(run.experiment).splits
    return {**own, "calibration": own["validation"]}


def assert_same_answers(actual, expected, tolerance=5e-4):
    np.testing.assert_allclose(actual.probs, expected.probs, atol=tolerance)
    np.testing.assert_allclose(actual.member_probs, expected.member_probs, atol=tolerance)
    for name, score in expected.scores.items():
        margin = 4 * tolerance * np.abs(score).max()
        np.testing.assert_allclose(actual.scores[name], score, atol=margin, err_msg=name)


@pytest.mark.parametrize("name", built_in("predictor"))
def test_each_predictor(accelerator, cpu, run, splits, name):
    predictor = run.experiment.changed({"predictor.name": name}).make_predictor()
    model = jax.device_get(run.model)

    def predictions(devices):
        inference = Inference(devices, 256)
        with jax.default_device(devices.one), jax.default_matmul_precision("highest"):
            state = jax.device_get(predictor.prepare(model, FittingSplits(splits, inference)))
            return inference.predict(predictor.bind(model, state), splits["test"].inputs)

    assert_same_answers(predictions(accelerator), predictions(cpu))


def test_photos_through_an_encoder_are_exact_at_the_default_precision(accelerator, cpu):
    """`fit`'s own recipe, with its folds, on a tiny DINOv2 with random weights."""
    write_dinov2("dinov2")
    photos = write_photos("photos", "abc", count=60)
    keys = {"data.dir": "cache", "train.epochs": 12, "train.folds": 2, "damage.size": 4}
    keys |= {"network.widths": (16,), "encoder.depths": (1, 0.5), "ensemble.size": 4}
    fitted = ensmix.fit(photos, "run", weights="dinov2", size=10, overrides=keys)
    assert fitted.results["test"]["ensemble"]["accuracy"] > 0.6
    predictor = jax.device_get(fitted.predictor)
    inputs = data_of(fitted.experiment).splits["test"].inputs
    actual, expected = (Inference(on, 64).predict(predictor, inputs) for on in (accelerator, cpu))
    assert "distance" in expected.scores
    assert_same_answers(actual, expected)


def test_an_export_is_exact_at_the_default_precision(accelerator, cpu, run, splits):
    ensmix.export(run.workdir, "model", onnx=False)
    exported = jax.export.deserialize(bytearray(Path("model/model.jaxexport").read_bytes()))
    inputs = splits["test"].inputs
    actual = exported.call(jax.device_put(inputs, accelerator.one))["probabilities"]
    assert actual.devices() == {accelerator.one}
    expected = Inference(cpu, 256).predict(jax.device_get(run.predictor), inputs)
    np.testing.assert_allclose(actual, expected.probs, atol=2e-5)


def test_the_demo_learns_in_bfloat16(accelerator):
    changes = {"train.dtype": "bfloat16", "train.epochs": 10}
    learned = ensmix.train(ensmix.load_config("digits_camixup", changes), "run")
    assert learned.results["test"]["ensemble"]["accuracy"] > 0.9
