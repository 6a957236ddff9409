import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix.core.dataset import ImageRow
from ensmix.data.images.splitting import stored_split_names
from ensmix.photos.plan import Options, plan_fit
from ensmix.photos.update import options_for_update
from ensmix.report import tabulate
from ensmix.runs.folder import RunFolder
from tests.photo_files import fit_frozen, picture


def splits_of(run):
    return {row.file: split for split, rows in run.folder.read_rows().items() for row in rows}


def test_next_months_model_encodes_only_new_files_and_says_what_changed(frozen, monkeypatch):
    old = ensmix.load_run(shutil.copytree(frozen.workdir, "run"))
    photos, was = Path(shutil.copytree(frozen.workdir.parent / "photos", "photos")), splits_of(old)
    corrected = next(file for file in was if file.endswith("copy.png") and was[file] == "train")
    (photos / corrected).rename(photos / "b/renamed.png")
    (photos / "a2").mkdir()  # It renumbers the classes after it.
    for seed in range(20):
        picture(0, 500 + seed).point(lambda value: value // 4).save(photos / f"a2/new{seed}.png")
    with pytest.raises(ensmix.InputError, match="as `update`"):
        fit_frozen(frozen.workdir.parent, "run", photos)

    cache = shutil.copytree(old.config.data.dir, "cache")
    database = sqlite3.connect(Path(cache, "vectors/cache.sqlite"))
    (cached,) = database.execute("SELECT COUNT(*) FROM entries").fetchone()
    stored = {file: file.read_bytes() for file in Path("run").glob("*.*")}
    keys = {"data.dir": cache, "runtime.devices": 1, "damage.size": 0}
    new = ensmix.fit(photos, update="run", overrides=keys)
    assert new.workdir.name == "run-2"
    assert database.execute("SELECT COUNT(*) FROM entries").fetchone() == (cached + 20,)
    assert new.config.predictor.max_error == 0.3
    assert {file: file.read_bytes() for file in stored} == stored

    now = splits_of(new)
    assert now["b/renamed.png"] == "train"
    units = new.folder.read_stored_splits().units_by_digest()
    unit_of = {r.file: units[r.digest] for rows in new.folder.read_rows().values() for r in rows}
    for file in (file for file in now.keys() & was.keys() if now[file] != was[file]):
        assert now[file] in {was.get(f) for f in now if unit_of[f] == unit_of[file]}
    test, found = new.predictions("test"), new.results["changes"]
    test = test.take(np.array([was.get(file, "test") == "test" for file in test.files]))
    assert found["classes"]["a2"]["count"] == 3
    before = [answer.prediction for answer in ensmix.predict(old, [photos / f for f in test.files])]
    was_right = np.array(before) == np.array(new.class_names)[test.labels]
    assert found["all"]["right"] == (test.classes == test.labels).sum()
    assert found["all"]["broken"] == (was_right & (test.classes != test.labels)).sum()
    assert found["all"]["mended"] == (~was_right & (test.classes == test.labels)).sum()
    assert "a new class" in (new.workdir / "report.html").read_text()


@pytest.mark.parametrize(
    ("mended", "broken", "change"),
    [(6, 0, "better"), (5, 0, "better, perhaps by chance"), (2, 10, "worse")],
)
def test_a_change_is_called_clear_only_beyond_chance(mended, broken, change):
    """Six heads in a row have a two-sided chance of 1/32, and five of 1/16."""
    tally = {"count": 100, "right": 80, "mended": mended, "broken": broken}
    found = {"all": tally, "classes": {}, "before": {}, "now": {}}
    row = tabulate.changes_sheet(found | {"since": "run", "is_sure_of_splits": True}).rows[0]
    assert (row["change"], row["before"]) == (change, (80 - mended + broken) / 100)


def test_an_update_with_another_recipe_keeps_the_promises_and_the_test_images(frozen):
    photos, keys = frozen.workdir.parent / "photos", {"scale": "fit", "runtime.devices": 1}
    asked = Options(
        weights=None, are_weights_chosen=True, size=8, overrides=keys | {"data.path": str(photos)}
    )
    options, previous_run = options_for_update(frozen, asked, new := RunFolder(Path("new")))
    experiment, dataset = plan_fit(photos, options, new, previous_run)
    assert (experiment.encoder.name, experiment.predictor.keys["max_error"]) == ("none", 0.3)
    assert set(frozen.folder.read_rows()["test"]) <= set(dataset.rows()["test"])
    assert dataset.info.counts["calibration"] > 40


def test_arrays_in_another_order_are_known_by_their_content():
    stored = {
        "train": [ImageRow("x[0]", "a", "aa"), ImageRow("b.png", "a", "bb")],
        "test": [ImageRow("x[1]", "a", "cc")],
    }
    now = [("x[0]", "cc"), ("x[1]", "aa"), ("x[0]", "new"), ("b.png", "edited")]
    assert stored_split_names(now, stored) == ["test", "train", "", "train"]
