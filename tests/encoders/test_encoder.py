"""A frozen encoder under the members, with a predictor that gives a score."""

import csv
import dataclasses
import shutil
import sqlite3
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy.special import softmax

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.core.dataset import UNCHANGED
from ensmix.core.model import LoadedEncoder, Model
from ensmix.data.digits import Digits
from ensmix.runtime.devices import Devices
from ensmix.runtime.inference import Inference
from ensmix.runtime.vector_cache import VectorCache
from tests.jobs import compiled, data_of, prepared
from tests.outside import Projection
from tests.tiny import train_tiny

ENCODED = {
    "encoder.name": "tests.outside:Projection",
    "network.name": "mlp",
    "network.widths": (),
    "augment.chain": "ex_mixup_v2",
    "data.test_size": 30,
}
IMAGES = Digits().read()[0]["test"].inputs[:5]


def vectors(run, images):
    (mean,), (std,) = run.data.preprocess.mean, run.data.preprocess.std
    matrix, train = Projection().load()["matrix"], data_of(run.experiment).splits["train"]
    own, trained = (
        np.tanh((x.reshape(-1, 64) / 255 - mean) / std @ matrix) for x in (images, train.inputs)
    )
    return (own - trained.mean(axis=0)) / trained.std(axis=0)


def test_the_members_train_on_vectors_and_scores_reach_every_answer(monkeypatch):
    run = train_tiny("run", ENCODED | {"optimizer.l2": 0.01})
    assert run.results["test"]["ensemble"]["accuracy"] > 0.5
    head = jax.device_get(run.model.variables["params"]["head"])
    assert set(run.model.variables["params"]) == {"head"}
    logits = (vectors(run, IMAGES)[:, None] * head["s"]) @ head["kernel"] * head["r"] + head["bias"]
    extra_class = softmax(logits, axis=-1)[..., 10].mean(axis=1)

    monkeypatch.delattr(Projection, "load")  # From here on, the stored weights must do.
    ensmix.export("run", "model")
    shutil.rmtree("run")
    Path("broken.png").touch()
    Image.fromarray(IMAGES[0, ..., 0]).save("digit.png")
    (answer,) = ensmix.predict("model", "digit.png")
    assert answer.scores["extra_class"] == pytest.approx(extra_class[0], abs=1e-4)
    for _ in range(2):  # It replaces its own file, added columns and all.
        assert main(["predict", "model", "broken.png", "digit.png", "--out=p.csv"]) == 0
    broken, row = csv.DictReader(Path("p.csv").read_text().splitlines())
    assert (broken["score_extra_class"], list(row)[7]) == ("", "error")
    assert float(row["score_extra_class"]) == pytest.approx(extra_class[0], abs=1e-4)

    session = onnxruntime.InferenceSession("model/model.onnx")
    names = ["probabilities", "member_probabilities", "score_aleatoric", "score_extra_class"]
    assert [output.name for output in session.get_outputs()] == names
    _, members, _, scores = session.run(None, {"inputs": IMAGES})
    np.testing.assert_allclose(members, softmax(logits[..., :10], axis=-1), atol=1e-4)
    np.testing.assert_allclose(scores, extra_class, atol=1e-4)

    Path("model/encoder.safetensors").unlink()
    with pytest.raises(InputError, match=r"lacks encoder\.safetensors"):
        ensmix.load_run("model")


def test_each_input_is_encoded_once_for_all_members_and_epochs():
    job = compiled(ENCODED | {"optimizer.l2": 0.01})
    assert job.examples(0).inputs.shape == (16, 2, 32)
    model, images = (
        job.setup.model(job.setup.trainer.abstract_state),
        np.zeros((3, 8, 8, 1), np.float32),
    )
    traced = jax.make_jaxpr(lambda model: model.forward(images))(model)
    assert [e.outvars[0].aval.shape for e in traced.eqns if e.primitive.name == "tanh"] == [(3, 32)]


def test_an_edit_to_an_encoder_is_not_answered_from_the_cache():
    for shift in (0, 1, 1):

        @dataclasses.dataclass(frozen=True)
        class Edited(Projection):
            def encode(self, weights, inputs, shift=shift):
                return inputs.reshape(-1, 64) + np.arange(64.0)[None] * shift

        model = Model({}, None, UNCHANGED, 10, LoadedEncoder(Edited(), {}))
        inference = Inference(Devices.first(1), 5, cache=VectorCache(Path("cache")))
        expected = IMAGES.reshape(-1, 64) / 255 + np.arange(64) * shift
        np.testing.assert_allclose(inference.vectors(model, IMAGES), expected, atol=1e-4)
    assert sqlite3.connect("cache/cache.sqlite").execute(
        "SELECT COUNT(*) FROM entries"
    ).fetchone() == (2 * len(IMAGES),)


@pytest.mark.parametrize(
    "changes", [{"augment.chain": "crop_flip"}, {"ensemble.name": "multi_view"}]
)
def test_what_trains_on_pixels_is_refused(changes):
    with pytest.raises(InputError, match="only on images, but the encoder's output"):
        prepared(ENCODED | changes)


def test_a_predictor_still_gets_images():
    assert (
        prepared(ENCODED | {"predictor.name": "mirror"})[0].experiment.make_predictor().passes == 2
    )
