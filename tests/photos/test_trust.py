"""One `fit` whose every name is marked, with patients, sites and a rare class."""

import json
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.io import pictures
from tests.photo_files import frozen_options, picture
from tests.tiny import built_once

MARK = "xyzzy"


def write_table(folder, counts, first=0):
    rows = ["file,label,patient,group"]
    (folder / f"{MARK}-scans").mkdir(parents=True)
    for channel, count in enumerate(counts):
        for n in range(first, first + count):
            file = f"{MARK}-scans/{MARK}-{channel}-{n}.png"
            picture(channel, n).save(folder / file)
            rows.append(f"{file},{'abc'[channel]},{MARK}-{channel}-{n // 2},{MARK}site{n % 2}")
    (table := folder / f"{MARK}-list.csv").write_text("\n".join(rows))
    return table


@pytest.fixture(scope="module")
def run(frozen, tmp_path_factory):
    def build(folder):
        table, options = (
            write_table(folder / MARK, (100, 100, 16)),
            frozen_options(frozen.workdir.parent),
        )
        options["weights"] = shutil.copytree(options["weights"], folder / f"{MARK}-weights")
        options["overrides"] |= {"data.dir": str(folder / f"{MARK}-cache"), "damage.size": 0}
        ensmix.fit(table, folder / "run", max_error=0.3, **options)

    return built_once(tmp_path_factory, "marked", build)


def assert_private(*files):
    for file in files:
        content = (
            file.read_bytes().replace(f"{MARK}site".encode(), b"")
            if file.suffix == ".html"
            else file.read_bytes()
        )
        for encoding in ("utf-8", "utf-32-le"):  # NumPy stores text in the second.
            assert MARK.encode(encoding) not in content, file
        assert b"image/jpeg" not in content, file


def test_nothing_that_is_shipped_has_a_name_or_a_picture_and_the_onnx_file_protects(run):
    model = ensmix.export(run, "model")
    table = write_table(Path(f"{MARK}-new"), (30, 30, 30), first=500)
    scored = ensmix.evaluate(model, data=table, name="new").workdir
    again = ensmix.recalibrate(model, table, "again", catch={"a": 0.8}, onnx=False)
    assert_private(*model.iterdir(), *again.iterdir())
    assert_private(run.workdir / "report.html", scored / "report.html")
    for folder in (run.workdir, scored):
        assert re.search(f"image/jpeg.*{MARK}", (folder / "review.html").read_text())
    assert f"{MARK}site1" in (run.workdir / "report.html").read_text()
    assert json.loads((again / "model.json").read_text())["calibration"]["catch"] == [0.8, 0, 0]

    answers = list(ensmix.predict(model, table.parent))
    images = np.stack([pictures.decode(answer.file, (8, 8, 3)) for answer in answers])
    (refer,) = onnxruntime.InferenceSession(model / "model.onnx").run(["refer"], {"inputs": images})
    least = run.results["safeguards"]["least_suspicions"][2]
    suspect = [a.prediction != "c" and a.probabilities["c"] >= least for a in answers]
    assert any(suspect)
    assert refer[suspect].all()
    assert {a.reason for a, s in zip(answers, suspect, strict=True) if s} <= {
        "protected",
        "unfamiliar",
    }


def test_caches_are_their_owners_alone(run):
    caches = [*Path(run.config.data.dir).iterdir()]
    assert {cache.name: stat.S_IMODE(cache.stat().st_mode) for cache in caches} == {
        "decoded-images": 0o700,
        "vectors": 0o700,
    }


def test_the_first_screen_has_the_rare_class(run):
    first_screen = (run.workdir / "report.html").read_text().partition("</div>")[0]
    assert re.search(r"c&#34; is rare.* up to about \d+%", first_screen)


def test_catch_is_changed_without_training_and_a_mistyped_class_is_named(run, capsys):
    shutil.copytree(run.workdir, "run")
    command = ["fit", run.config.data.path, "--workdir=run", "--config.runtime.devices=1"]
    assert main([*command, "--catch=aa=80%"]) == 2
    assert "--catch names 'aa', which is no class. Is it 'a'?" in capsys.readouterr().err
    assert main([*command, "--catch=a=80%", "--no-protect-rare"]) == 0
    assert capsys.readouterr().out.startswith('At least 80% of "a"')
    changed = ensmix.Run("run")
    assert (changed.history, any(changed.results["safeguards"]["is_rare"])) == (run.history, False)


def test_recalibration_leaves_out_what_was_trained_on_and_keeps_a_rare_class(run, monkeypatch):
    monkeypatch.setattr("ensmix.deploy.export.as_jax_export", lambda *_: b"a function")
    table, own = write_table(Path("new"), (30, 30, 2), first=500), Path(run.config.data.path).parent
    (first, *_), (second, *_), *_, (last, label, _) = run.folder.read_rows()["train"]
    shutil.copy(own / first, "new/same.png")
    Image.open(own / second).save("new/again.bmp")
    picture(2, 999).save("new/other.png")
    patient = f"{MARK}-2-{int(Path(last).stem.split('-')[-1]) // 2}"
    rows = ["same.png,a,x,s", "again.bmp,a,y,s", f"other.png,{label},{patient},s"]
    table.write_text("\n".join([table.read_text(), *rows]))

    with pytest.raises(InputError, match=r"c \(1\).* at least 5 of each"):
        ensmix.recalibrate(run, table, "again", onnx=False)
    model = ensmix.export(run, "model", onnx=False)
    for source, count in ((run, 62), (model, 63)):  # An export knows no patient.
        made = ensmix.recalibrate(source, table, f"{count}", protect_rare=False, onnx=False)
        assert ensmix.Run(made).results["test"]["count"] == count
