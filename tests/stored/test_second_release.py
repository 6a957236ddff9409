"""What version 0.2 stored opens, resumes and answers as it did, and stays as it is.

`write_release_archive.py` wrote the archive with the code of commit da4e744. Never change it.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix.cli import main
from ensmix.stored.record import flatten
from tests.stored.write_archive import SHORT
from tests.stored.write_release_archive import SWEEP, answers_of, fit_table
from tests.tiny import finish, python, train_tiny


@pytest.fixture
def expected():
    with tarfile.open(Path(__file__).with_name("format-1-da4e744.tar.xz")) as archive:
        archive.extractall(filter="data")
    return np.load("expected.npz")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_folder_opens_whole_and_is_not_changed(expected):
    before, folders = contents(), [path.parent for path in Path().rglob("results.json")]
    assert len(folders) == 8
    for folder in folders:
        run, stored = ensmix.Run(folder), json.loads((folder / "results.json").read_text())
        del stored["format"], stored["key_count"]
        assert flatten(stored).items() <= flatten(run.results).items()
    probs = ensmix.load_run("finished").predict(expected["digits"]).probs
    np.testing.assert_allclose(probs, expected["finished"], atol=1e-5)
    assert contents() == before


@pytest.mark.parametrize("name", ["fit", "export", "int8", "recalibrated"])
def test_a_model_answers_the_same(expected, name):
    # In 8 bits, another processor may round a few values to the next step.
    np.testing.assert_allclose(
        answers_of(name), expected[name], atol=0.02 if name == "int8" else 1e-4
    )


def test_an_export_opens_without_jax_and_still_notices_drift(expected):
    script = "import ensmix, sys; print(ensmix.load_model('export').drift('photos').count)"
    assert finish(python("-c", f"{script}; assert 'jax' not in sys.modules"))[0] == "90\n"


def test_the_unfinished_run_resumes_into_the_new_format(expected, capsys):
    run = train_tiny("unfinished", SHORT)
    assert "Resuming after" in capsys.readouterr().err
    np.testing.assert_allclose(
        run.predict(expected["digits"]).probs, expected["finished"], atol=1e-3
    )
    assert json.loads(Path("unfinished/config.json").read_text())["format"] == 2


def test_a_fit_whose_table_is_not_utf8_resumes_once_its_encoding_is_given(expected, capsys):
    with pytest.raises(ensmix.InputError, match="`encoding`"):
        fit_table("table")
    run = fit_table("table", encoding="cp1252")
    assert "Resuming after" in capsys.readouterr().err
    assert (run.class_names, run.config.data.encoding) == (("b", "c", "crème"), "cp1252")
    ours, theirs = np.array(answers_of(run))[:, :3], expected["table"][:, :3]
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_sweep_is_read_and_found_done(expected, capsys):
    stored = ensmix.load_records("studies/alpha-paper")
    assert main(SWEEP) == 0
    assert "Training" not in capsys.readouterr().err
    for old, new in zip(stored, ensmix.load_records("studies/alpha-paper"), strict=True):
        assert old | {"folder": None} == new | {"folder": None}


def test_a_key_that_was_lost_is_not_filled_in(expected):
    results = json.loads((file := Path("fit/results.json")).read_text())
    del results["safeguards"]["test"]["choices"]
    file.write_text(json.dumps(results))
    with pytest.raises(ensmix.InputError, match=r"results\.json is damaged"):
        ensmix.Run("fit")


def test_an_update_gives_an_old_run_todays_promises_and_a_private_report(expected):
    keys = {"encoder.weights": "dinov2/model.safetensors", "runtime.devices": 1, "damage.size": 0}
    new = ensmix.fit("photos", update="fit", overrides=keys)
    assert (new.config.data.finds_units, new.config.predictor.protect_rare) == (True, True)
    assert "image/jpeg" not in (new.workdir / "report.html").read_text()


@pytest.mark.parametrize("name", ["fit", "export"])
def test_an_old_model_is_not_recalibrated_on_its_training_images(expected, name):
    with pytest.raises(ensmix.InputError, match="never seen"):
        ensmix.recalibrate(name, "photos", "again")
