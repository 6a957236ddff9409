"""What version 0.1 stored opens, and predicts as it did then.

`format-1.tar.xz` holds a run, an export, six images and their predictions. Never change it.
"""

import shutil
import tarfile
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest

import ensmix
from ensmix.cli import main


@pytest.fixture
def expected():
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    return np.load("expected.npz")


def test_a_run_predicts_and_is_compared(expected):
    probs = ensmix.load_run("run").predict(expected["inputs"]).probs
    np.testing.assert_allclose(probs, expected["run"], atol=1e-4)
    assert main(["compare", "run"]) == 0
    (record,), saved = ensmix.load_records("comparison"), ensmix.Run("run").predictions("test")
    wrong = (saved.classes != saved.labels)[np.argsort(-saved.confidence)]
    risks = np.cumsum(wrong) / np.arange(1, len(wrong) + 1)
    assert record["aurc"] == pytest.approx(risks.mean())


def test_a_run_resumes(expected, capsys):
    last = max(Path("run/checkpoints").iterdir(), key=lambda step: int(step.name))
    shutil.rmtree(last)
    Path("run/results.json").unlink()
    run = ensmix.train(ensmix.load_config("run/config.json", {"runtime.devices": 1}), "run")
    assert "Resuming after epoch 39" in capsys.readouterr().err
    np.testing.assert_allclose(run.predict(expected["inputs"]).probs, expected["run"], atol=1e-3)


def test_an_export_predicts_in_all_three_ways(expected):
    answers, inputs = list(ensmix.predict("export", "images")), expected["inputs"]
    assert [" ".join(answer.prediction_set) for answer in answers] == expected["sets"].tolist()
    assert [answer.refer for answer in answers] == expected["refer"].tolist()
    function = jax.export.deserialize(bytearray(Path("export/model.jaxexport").read_bytes()))
    for probs in (
        [list(answer.probabilities.values()) for answer in answers],
        onnxruntime.InferenceSession("export/model.onnx").run(None, {"inputs": inputs})[0],
        function.call(inputs)["probabilities"],
    ):
        np.testing.assert_allclose(probs, expected["export"], atol=1e-4)
