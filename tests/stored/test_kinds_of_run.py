"""Each kind of run that a release stored opens, predicts as it did then, and resumes.

`write_archive.py` wrote `format-1-kinds.tar.xz` with the code of commit 4fafea4. Never change it.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ensmix
from ensmix.cli import main
from tests.stored.write_archive import TABLE
from tests.stored.write_photo_rules_archive import DATA


@pytest.fixture
def expected():
    with tarfile.open(Path(__file__).with_name("format-1-kinds.tar.xz")) as archive:
        archive.extractall(filter="data")
    return np.load("expected.npz")


def assert_predicts_as_stored(run, expected, name, tolerance=1e-4):
    inputs = expected["colours" if run.config.data.name == "photos" else "digits"]
    np.testing.assert_allclose(run.predict(inputs).probs, expected[name], atol=tolerance)


@pytest.mark.parametrize(
    "name", ["deep", "nested", "inner_temperature", "fitted", "inner_calibrated"]
)
def test_it_predicts_the_same(expected, name):
    assert_predicts_as_stored(ensmix.load_run(name), expected, name)


@pytest.mark.parametrize("name", ["unfinished", "deep", "nested", "fitted"])
def test_it_resumes(expected, name, capsys):
    if name != "unfinished":
        shutil.rmtree(max(Path(name, "checkpoints").iterdir(), key=lambda step: int(step.name)))
        Path(name, "results.json").unlink()
    run = ensmix.train(f"{name}/config.json", name)
    assert "Resuming after" in capsys.readouterr().err
    assert_predicts_as_stored(run, expected, name, tolerance=1e-3)


def test_the_export_answers_the_same(expected):
    answers = list(ensmix.predict("export", "photos"))
    assert [" ".join(answer.prediction_set) for answer in answers] == expected["sets"].tolist()
    assert [answer.refer for answer in answers] == expected["refer"].tolist()
    session = onnxruntime.InferenceSession("export/model.onnx")
    probs = session.run(None, {"inputs": expected["colours"]})[0]
    np.testing.assert_allclose(probs, expected["fitted"], atol=1e-4)


def test_repeated_commands_find_their_work_done(expected, capsys):
    ensmix.fit("photos", "fitted", weights=None, size=8)
    assert "already finished" in capsys.readouterr().err
    assert main([*TABLE, "--dry-run"]) == 0
    action, _, _, folder, _ = capsys.readouterr().out.splitlines()[1].split()
    assert (action, "/evaluations/" in folder) == ("done", True)


@pytest.mark.parametrize("name", DATA)
def test_photos_are_listed_and_split_as_the_first_release_did(name):
    with tarfile.open(Path(__file__).with_name("format-1-photo-rules.tar.xz")) as archive:
        archive.extractall(filter="data")
    Path(name, "results.json").unlink()
    run = ensmix.fit(DATA[name], name, overrides={"runtime.devices": 1, "data.path": DATA[name]})
    np.testing.assert_allclose(
        run.predictions("test").probs, np.load("expected.npz")[name], atol=1e-3
    )
    assert sum(map(len, run.folder.read_rows().values())) == (95 if name == "masks" else 100)
    assert ensmix.evaluate(name).results["data"] == run.results["data"]
