import json
import shutil
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest

import ensmix
from ensmix.evaluation.evaluate import load_own_data
from ensmix.layers.int8 import int8_product
from ensmix.runtime.onnx.conversion import to_onnx
from tests.photo_files import write_photos


def test_the_product_is_of_each_row_rounded_alone_in_jax_and_in_onnx():
    random = np.random.default_rng(0)
    x = np.float32(random.normal(size=(4, 20)) * [[1], [1000], [0.001], [0]])
    kernel = random.integers(-63, 64, (20, 5), np.int8)
    steps = [max(abs(row)) / 127 or 1 for row in x]
    expected = [step * (np.rint(row / step) @ kernel) for row, step in zip(x, steps, strict=True)]
    np.testing.assert_allclose(int8_product(x, kernel), expected, rtol=1e-5)

    shape = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), 20), np.float32)
    file = to_onnx(lambda x: {"y": int8_product(x, kernel)}, "x", shape)
    assert b"MatMulInteger" in file
    found = onnxruntime.InferenceSession(file).run(None, {"x": x})[0]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_an_int8_export_has_promises_of_its_own(frozen):
    rounded = ensmix.load_run(ensmix.export(frozen.workdir, "model", int8=True))
    old, new = frozen.predictor.safeguards, rounded.predictor.safeguards
    assert (new.out_of_fold, new.counts.tolist()) == (True, old.counts.tolist())
    assert new.most_distance != old.most_distance
    assert new.most_distance == pytest.approx(old.most_distance, rel=0.3)

    images = load_own_data(frozen, frozen.experiment).splits["test"].inputs[:]
    probs = onnxruntime.InferenceSession("model/model.onnx").run(None, {"inputs": images})[0]
    assert np.median(np.abs(probs - rounded.predict(images).probs)) < 1e-5
    assert 1e-4 < np.abs(probs - frozen.predictions("test").probs).mean() < 0.03
    with pytest.raises(ensmix.InputError, match="leave out `int8`"):
        ensmix.export("model", "again", int8=True)


def test_after_photos_are_added_the_remedy_is_an_update(frozen):
    config = json.loads(
        (file := shutil.copytree(frozen.workdir, Path("run")) / "config.json").read_text()
    )
    photos = shutil.copytree(config["data"]["path"], "photos")
    file.write_text(json.dumps(config | {"data": config["data"] | {"path": photos}}))
    write_photos(photos, "abc", count=5, first=500)
    with pytest.raises(ensmix.InputError, match="ensmix fit DATA --update"):
        ensmix.export("run", "model", int8=True)
