import shutil

import jax
import numpy as np
import pytest

from ensmix import InputError, load_run
from ensmix.data.digits import Digits


def test_a_moved_run_predicts_what_it_saved(copy):
    images = Digits().read()[0]["test"].inputs
    saved, run = np.load(copy / "predictions/test.npz"), load_run(copy)
    predictions = run.predict(images)
    np.testing.assert_allclose(predictions.member_probs, saved["member_probs"], atol=1e-5)
    np.testing.assert_allclose(predictions.probs, saved["member_probs"].mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(run.predict(images[:1, ..., 0]).probs, saved["probs"][:1], atol=1e-5)
    assert run.class_names == tuple("0123456789")


def test_the_model_gives_its_heads_features_and_is_differentiable(tiny_run):
    model, x = tiny_run.model, np.full((1, 8, 8, 1), 0.5, np.float32)
    head = jax.device_get(model.variables["params"]["head"])
    features = np.asarray(jax.jit(model.features)(x))
    expected = (features * head["s"]) @ head["kernel"] * head["r"] + head["bias"]
    np.testing.assert_allclose(jax.jit(model.logits)(x), expected, atol=1e-5)
    assert np.abs(jax.jit(jax.grad(lambda x: model.logits(x)[0, 0, 0]))(x)).max() > 0


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((2, 8, 8, 1)), "uint8"),
        (np.zeros((8, 8), np.uint8), r"\[N, 8, 8, 1\]"),
        (np.zeros((0, 8, 8, 1), np.uint8), "one or more"),
    ],
)
def test_wrong_images(tiny_run, images, message):
    with pytest.raises(InputError, match=message):
        tiny_run.predict(images)


def test_a_folder_with_no_run():
    with pytest.raises(InputError, match="holds no run"):
        load_run("nowhere")


@pytest.mark.parametrize("lost", ["checkpoints", "checkpoints/24"])
def test_never_predicts_from_other_than_the_final_weights(copy, lost):
    shutil.rmtree(copy / lost)
    with pytest.raises(InputError, match="last checkpoint"):
        load_run(copy)


def test_a_damaged_checkpoint_is_named(copy):
    for path in (copy / "checkpoints/24").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(InputError, match=r"Cannot read the checkpoint .*24"):
        load_run(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    path = copy / "config.json"
    path.write_text(path.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(InputError, match="Upgrade"):
        load_run(copy)
