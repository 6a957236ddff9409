import csv
import dataclasses
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ensmix
from ensmix.cli import main
from ensmix.metrics.safeguards import Safeguards
from ensmix.runtime.onnx.rules import RULES
from tests.photo_files import fit_frozen, picture, write_photos
from tests.tiny import python


@pytest.fixture(scope="module")
def loaded(frozen):
    return ensmix.load_model(frozen.workdir)


def test_saved_predictions_name_the_files_that_give_them(frozen, loaded):
    saved = frozen.predictions("test")
    files = pd.Series([frozen.workdir.parent / "photos" / file for file in saved.files])
    table = pd.DataFrame(loaded.predict(files))
    assert table.file.tolist() == files.tolist()
    np.testing.assert_allclose(table.confidence, saved.confidence, atol=1e-5)

    alone, broken = loaded.predict(Image.open(files[0]), b"no image")
    assert (alone.file, alone.prediction_set) == (None, table.prediction_set[0])
    assert alone.confidence == pytest.approx(saved.confidence[0], abs=1e-5)
    assert (broken.reason, broken.refer) == ("unreadable", True)


def test_the_nearest_training_images_are_those_of_the_closest_vectors(frozen, loaded):
    train = [row.file for row in frozen.folder.read_rows()["train"]]
    known = loaded.vectors([frozen.workdir.parent / "photos" / file for file in train])
    new = [picture(1, seed) for seed in range(900, 905)]
    for answer, cosines in zip(
        loaded.predict(new, nearest=3), loaded.vectors(new) @ known.T, strict=True
    ):
        named = cosines[[train.index(file) for file in answer.nearest]]
        np.testing.assert_allclose(named, np.sort(cosines)[:-4:-1], atol=2e-3)


def test_an_export_names_no_training_image(model, image, capsys):
    assert main(["predict", str(model), image, "--nearest=1"]) == 2
    assert "give the folder of a run" in capsys.readouterr().err


def test_rank_puts_the_closest_calls_first(frozen, loaded):
    write_photos("new", "abc", count=4, first=100)
    assert (
        main(["predict", str(frozen.workdir), "new", "--rank", "--nearest=2", "--out=a.csv"]) == 0
    )
    rows = [*csv.DictReader(Path("a.csv").read_text().splitlines())]
    probs = [sorted(a.probabilities.values()) for a in loaded.predict(row["file"] for row in rows)]
    assert len(rows) == 12
    assert (np.diff([top - second for _, second, top in probs]) > -1e-5).all()
    assert rows[0]["nearest"].count(".png") == 2


def test_drift_is_noticed_in_darker_images_and_not_in_more_of_the_same(frozen, loaded, capsys):
    same = [picture(c, seed, (12 + seed % 3, 9)) for c in (0, 0, 1, 2) for seed in range(100, 125)]
    assert not loaded.drift(same).drifted
    loaded.predict(same)
    assert "warning" not in capsys.readouterr().err

    broken = loaded.drift(same, [b""] * 30)
    assert (broken.drifted, broken.count, broken.unreadable) == (True, 100, 30)
    assert "30 of these 130 files cannot be read" in broken.verdict

    Path("dark").mkdir()
    for number, image in enumerate(same):
        image.point(lambda value: 0.7 * value).save(f"dark/{number}.png")
    flags = "--json", "--report=drift.html", "--exit-code"
    assert main(["drift", str(frozen.workdir), "dark", *flags]) == 1
    found = json.loads(capsys.readouterr().out)
    assert (found["drifted"], found["count"], "darker" in found["differences"]) == (True, 100, True)
    furthest = max(loaded.predict("dark"), key=lambda answer: answer.scores["distance"])
    assert "warning: These 100 images are not like" in capsys.readouterr().err
    assert found["strangest"][0] == str(furthest.file)
    assert str(furthest.file) in Path("drift.html").read_text()


def test_fit_takes_images_in_memory_and_the_shares_expected_in_use(frozen):
    files = sorted((frozen.workdir.parent / "photos").glob("*/*"))
    images, labels = [*map(Image.open, files)], [file.parent.name for file in files]
    options = {"class_shares": {"a": 0.6}, "per_class_error": True}
    run = fit_frozen(frozen.workdir.parent, "run", images, labels=labels, **options)
    assert run.config.predictor.class_shares == pytest.approx((0.6, 0.2, 0.2), abs=0.01)
    tested, answers = run.predictions("test"), pd.DataFrame(ensmix.predict(run, images))
    assert np.bincount(tested.labels).tolist() == [12, 4, 4]
    rows = [int(name.removeprefix("images[").rstrip("]")) for name in tested.files]
    np.testing.assert_allclose(answers.confidence[rows], tested.confidence, atol=1e-5)
    assert "a 60%" in (run.workdir / "report.html").read_text()


@pytest.fixture(scope="module")
def exported(frozen, tmp_path_factory):
    return ensmix.export(frozen.workdir, tmp_path_factory.mktemp("frozen") / "model")


def test_an_export_answers_as_its_run_does_without_jax_or_telemetry(frozen, loaded, exported):
    photos = write_photos("new", "abc", count=40, first=100)
    script = (
        "import os, pickle, sys, ensmix\n"
        "del os.environ['ORT_DISABLE_TELEMETRY']\n"
        "assert 'onnxruntime' not in sys.modules\n"
        f"model = ensmix.load_model({str(exported)!r})\n"
        "pickle.dump((model.predict('new'), model.drift('new')), open('found', 'wb'))\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'jax' in sys.modules)"
    )
    Path("jax_plugins").mkdir()  # As with the CUDA plugin, which JAX_PLATFORMS=cpu switches off.
    assert python("-c", script).communicate(timeout=100)[0] == "1 False\n"
    answers, drift = pickle.loads(Path("found").read_bytes())
    assert answers == loaded.predict(photos)
    assert drift == loaded.drift(photos)
    np.testing.assert_allclose(
        ensmix.load_model(exported).vectors(photos), loaded.vectors(photos), atol=1e-5
    )


@pytest.mark.parametrize("name", ["model.safetensors", "encoder.safetensors", "results.json"])
def test_an_export_with_a_damaged_file_is_refused_though_its_onnx_is_whole(exported, name):
    file = Path(shutil.copytree(exported, "model"), name)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ensmix.InputError, match=f"{name} is damaged"):
        ensmix.load_model("model")


def test_an_export_whose_onnx_is_damaged_or_whose_class_is_renamed_still_answers(exported):
    image = picture(0, 500)
    (before,) = ensmix.predict(exported, image)
    Path(shutil.copytree(exported, "broken"), "model.onnx").write_bytes(b"")
    config = Path(shutil.copytree(exported, "renamed"), "config.json")
    config.write_text(config.read_text().replace(f'"{before.prediction}"', '"new name"'))
    for folder, name in (("broken", before.prediction), ("renamed", "new name")):
        (after,) = ensmix.predict(folder, image)
        assert (after.prediction, after.confidence) == (
            name,
            pytest.approx(before.confidence, 1e-4),
        )


def test_safeguards_come_back_whole_from_the_results(frozen):
    no_promise = {"least_confidence": np.inf, "class_confidences": np.array([0.5, np.inf, 0.7])}
    before = dataclasses.replace(frozen.predictor.safeguards, **no_promise)
    after = Safeguards.from_results(json.loads(json.dumps({"safeguards": before.as_json()})))
    np.testing.assert_equal(vars(after), vars(before))


def test_jax_serves_what_onnx_cannot_and_agrees_with_it(frozen, loaded, monkeypatch):
    images = [picture(n % 3, 600 + n) for n in range(6)]
    expected = pd.json_normalize([*map(dataclasses.asdict, loaded.predict(images))])
    monkeypatch.delitem(RULES, "exp")
    found = ensmix.predict(frozen.workdir, images)
    found = pd.json_normalize([*map(dataclasses.asdict, found)])
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    assert not found.equals(expected)
