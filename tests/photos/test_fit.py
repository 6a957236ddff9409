import csv
import json
import re
import runpy
import shutil
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.config.experiment import Experiment
from ensmix.config.identity import differences
from ensmix.data.images.listing import Layout
from ensmix.io import pictures
from ensmix.photos.plan import Options, plan_fit
from tests.photo_files import CLASSES, QUICK, fit_quickly, picture, write_photos


@pytest.fixture(scope="module")
def shipped(fitted, tmp_path_factory):
    """An export that has been moved, and whose run is gone."""
    folder = tmp_path_factory.mktemp("shipped")
    shutil.copytree(fitted.workdir, folder / "run")
    assert main(["export", str(folder / "run"), "--out", str(folder / "first")]) == 0
    shutil.rmtree(folder / "run")
    return (folder / "first").rename(folder / "model")


def test_it_learns_and_calibrates_on_images_that_nothing_else_saw(fitted):
    results, held_out = fitted.results, np.load(fitted.workdir / "predictions/calibration.npz")
    assert results["test"]["ensemble"]["accuracy"] > 0.7
    assert sum(results["safeguards"]["counts"]) == len(held_out["labels"]) == 105
    of_true_class = held_out["probs"][range(105), held_out["labels"]]
    expected = np.sort(of_true_class)[105 - 96]  # ceil(106 * 0.9) = 96
    assert results["safeguards"]["least_probabilities"] == pytest.approx([expected] * 3, abs=1e-5)
    assert "camixup/gate" in fitted.history[0]["augment"]


def test_its_config_is_an_ordinary_one(fitted):
    again = ensmix.load_config(fitted.workdir / "config.json", {"seed": 1})
    assert differences(fitted.experiment, Experiment.parse(again)) == ["seed (0 there, 1 here)"]


def test_the_report_answers_first_and_names_stay_text(fitted):
    page = (fitted.workdir / "report.html").read_text()
    headings = re.findall(r"<h2>(.*)</h2>", page)
    assert headings[0] == "The decision"
    assert {"Each class", "What if the images get worse?"} < {*headings}
    review = (fitted.workdir / "review.html").read_text()
    assert ("data:image/jpeg" in review, "<b>x" in review) == (True, False)
    assert ("&lt;b&gt;x" in page, "<b>x" in page) == (True, False)


def test_again_with_other_promises_recalibrates_without_training(fitted, capsys):
    shutil.copytree(fitted.workdir, "run")
    photos = shutil.copytree(fitted.workdir.parent / "photos", "photos")
    flags = [f"--config.{key}={value}" for key, value in QUICK.items()]
    command = ["fit", photos, "--workdir=run", "--from-scratch", "--size=8", *flags]
    assert main([*command, "--coverage=99%", "--per-class", "--max-error=0.01"]) == 0
    output, errors = (" ".join(text.split()) for text in capsys.readouterr())
    assert "all 3 classes 185 25 105 105" in errors
    assert "a class needs 99 calibration images" in output
    assert "1% cannot be promised from 105 calibration images" in output
    assert ensmix.load_run("run").history == fitted.history
    assert fit_quickly(photos, "run", max_error=None).results["safeguards"]["coverage"] == 0.99

    assert main([*command, "--config.shift.dir=nowhere"]) == 2
    assert ensmix.load_run("run").results["safeguards"]["coverage"] == 0.99

    write_photos(photos, count=1, first=500)
    with pytest.raises(InputError, match="other training data"):
        fit_quickly(photos, "run")


def test_predict_sees_what_the_test_split_did_and_an_export_agrees_exactly(fitted, shipped):
    photos = fitted.workdir.parent / "photos"
    answers = list(ensmix.predict(fitted.workdir, photos))
    assert answers == list(ensmix.predict(shipped, photos))
    ours = np.array([list(answer.probabilities.values()) for answer in answers])
    saved = np.load(fitted.workdir / "predictions/test.npz")
    distances = np.abs(saved["probs"][:, None] - ours).max(axis=-1)
    assert distances.min(axis=1).max() < 1e-5

    tested = [answers[row] for row in distances.argmin(axis=1)]
    measured = fitted.results["safeguards"]["test"]
    assert np.mean([a.file.parent.name in a.prediction_set for a in tested]) == measured["coverage"]
    assert 0 < np.mean([a.refer for a in tested]) == measured["referred"] < 1
    members = saved["member_probs"][0]
    entropies = [-(p * np.log(p)).sum() for p in (*members, members.mean(axis=0))]
    assert tested[0].aleatoric == pytest.approx(np.mean(entropies[:2]), abs=1e-4)
    assert tested[0].epistemic == pytest.approx(entropies[2] - np.mean(entropies[:2]), abs=1e-4)


def test_the_csv_has_a_row_for_every_image_and_text_stays_text(shipped, capsys):
    Image.new("RGB", (5, 5), (70, 190, 70)).save("=1+1.png")
    Path("broken.jpg").write_text("no image")
    assert main(["predict", str(shipped), "=1+1.png", "broken.jpg", "--out=out/p.csv"]) == 0
    with Path("out/p.csv").open() as file:
        good, broken = csv.DictReader(file)
    assert list(good)[:3] == ["file", "prediction", "confidence"]
    assert (good["file"], good["prediction"], good["error"]) == ("'=1+1.png", "'=SUM(A1)", "")
    assert (broken["prediction"], broken["refer"]) == ("", "yes")
    assert "not a JPEG" in broken["error"]

    assert main(["predict", str(shipped), "broken.jpg", "--out=out/p.csv"]) == 0
    Path("reviewed.csv").write_text(Path("out/p.csv").read_text().replace("\n", ",label\n"))
    for taken in ("broken.jpg", "reviewed.csv"):
        assert main(["predict", str(shipped), "=1+1.png", f"--out={taken}"]) == 2
    assert main(["predict", str(shipped), "absent.png"]) == 2
    assert Path("broken.jpg").read_text() == "no image"


@pytest.mark.parametrize("count", [1, 5])
def test_onnx_and_jax_export_take_any_batch(fitted, shipped, count):
    images = np.stack(
        [pictures.resize_to_shape(picture(n % 3, n), (8, 8, 3)) for n in range(count)]
    )
    expected = fitted.predict(images)
    session = onnxruntime.InferenceSession(shipped / "model.onnx")
    function = jax.export.deserialize(bytearray((shipped / "model.jaxexport").read_bytes()))
    names = ["probabilities", "member_probabilities"]
    for probs, members in (
        session.run(names, {"inputs": images}),
        map(function.call(images).get, names),
    ):
        np.testing.assert_allclose(probs, expected.probs, atol=1e-4)
        np.testing.assert_allclose(members, expected.member_probs, atol=1e-4)


def test_the_cards_example_runs_and_the_export_names_no_folder(fitted, shipped, capsys):
    shutil.copytree(shipped, ".", dirs_exist_ok=True)
    picture(2, 0, (300, 200)).save("photo.jpg")
    card = Path("README.md").read_text()
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1])
    probs = runpy.run_path("example.py")["probs"]
    (answer,) = ensmix.predict(shipped, "photo.jpg")
    np.testing.assert_allclose(probs, list(answer.probabilities.values()), atol=1e-4)
    assert ("refer" in capsys.readouterr().out) == answer.refer
    assert r"\<b\>x" in card
    for mode in ("RGBA", "I;16", "F"):
        Image.new(mode, (9, 9)).save("photo.jpg", "TIFF")
        with pytest.raises(ValueError, match="8-bit sRGB"):
            runpy.run_path("example.py")
    for file in shipped.iterdir():
        for folder in (fitted.workdir.parent, Path(ensmix.__file__).parent):
            assert str(folder).encode() not in file.read_bytes(), file


def test_an_export_is_checked_on_new_images_and_recalibrated(fitted, shipped, capsys):
    model = str(shutil.copytree(shipped, "model"))
    write_photos("new", count=40, first=1000)
    shutil.rmtree(f"new/{CLASSES[0]}")
    np.save("new/embeddings.npy", np.zeros(3))
    assert main(["evaluate", model, "--data=new", "--recalibrate=again", "--coverage=0.95"]) == 0
    answers = list(ensmix.predict(model, "new"))
    results = json.loads(Path("model-evaluations/new/results.json").read_text())
    right = np.mean([answer.prediction == answer.file.parent.name for answer in answers])
    assert results["test"]["ensemble"]["accuracy"] == pytest.approx(right)

    assert "nothing is known of those: <b>x" in capsys.readouterr().err
    assert r"hold no \<b\>x" in Path("again/README.md").read_text()
    calibration = json.loads(Path("again/model.json").read_text())["calibration"]
    assert (calibration["counts"], calibration["coverage"], calibration["max_error"]) == (
        [40, 0, 40],
        0.95,
        0.06,
    )
    assert (
        np.mean([a.file.parent.name in a.prediction_set for a in ensmix.predict("again", "new")])
        >= 0.95
    )
    assert (
        Path("again/model.safetensors").read_bytes() == (shipped / "model.safetensors").read_bytes()
    )

    write_photos("new", ("zebra",))
    for file, _, _ in fitted.folder.read_rows()["train"][::20]:
        Path("seen", file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(fitted.workdir.parent / "photos" / file, Path("seen", file))
    for arguments, message in {
        ("evaluate", model, "--data=seen", "--recalibrate=x"): "images that it has never seen",
        ("evaluate", model, "--data=new"): "the model lacks: zebra",
        ("evaluate", model): "Give --data",
        ("evaluate", model, "--coverage=0.8"): "--recalibrate",
        ("export", model, "--out=again"): "is taken",
    }.items():
        assert main(arguments) == 2
        assert message in capsys.readouterr().err


def test_any_run_can_be_recalibrated_and_one_that_is_not_makes_no_promise(tiny_run):
    write_photos("digits", "012")
    answer = next(ensmix.predict(tiny_run.workdir, "digits"))
    assert (answer.prediction_set, answer.refer) == (None, None)
    ensmix.recalibrate(tiny_run.workdir, "digits", "model", onnx=False)
    calibrated = next(ensmix.predict("model", "digits"))
    assert (calibrated.prediction_set[0], calibrated.refer) == (answer.prediction, True)
    assert "safeguards" in ensmix.evaluate("model", data="digits").results


def test_arrays_in_memory_are_the_same_data_as_their_npz():
    images = np.array([picture(c, n) for c in (0, 1) for n in range(20)])
    np.savez("x.npz", **(arrays := {"images": images, "labels": np.arange(40) // 20}))
    in_memory, on_disk = (
        plan_fit(data, Options.of(data, Layout(), None, {}, size=8))[1]
        for data in (arrays, "x.npz")
    )
    assert (in_memory.info, in_memory.rows()) == (on_disk.info, on_disk.rows())
    with pytest.raises(InputError, match="The data holds the arrays"):
        fit_quickly({"pictures": images}, "third")


def test_a_wrapper_around_the_calibrated_stage_keeps_the_promises(fitted):
    shutil.copytree(fitted.workdir, "run")
    around = {"predictor.name": "mirror", "predictor.inner.name": "calibrated"}
    done = ensmix.evaluate("run", around | {"shift.source": "none"})
    held_out = ensmix.Run(done.workdir).predictions("calibration")
    expected = np.sort(held_out.probs[range(105), held_out.labels])[105 - 96]
    thresholds = done.results["safeguards"]["least_probabilities"]
    assert thresholds == pytest.approx([expected] * 3, abs=1e-5)
