import errno
import hashlib
import json
from pathlib import Path

import filelock
import pytest

import ensmix
from ensmix import InputError
from ensmix.cli import main
from tests.photo_files import write_photos


@pytest.fixture(autouse=True)
def _untraced(monkeypatch):
    monkeypatch.setattr("ensmix.deploy.export.as_jax_export", lambda *_: b"a function")


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.parametrize("name", ["model.safetensors", "predictor.msgpack"])
def test_one_changed_bit_is_refused(model, name):
    content = bytearray((model / name).read_bytes())
    listed = json.loads((model / "model.json").read_text())["sha256"]
    assert listed[name] == hashlib.sha256(content).hexdigest()
    content[-1] ^= 1
    (model / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is damaged: its checksum"):
        ensmix.load_run(model)


def test_a_config_that_disagrees_with_the_weights_is_refused(model):
    config = json.loads((model / "config.json").read_text())
    config["ensemble"]["size"] = 3
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(
        InputError, match=r"config.json disagrees .* would be \(3, 4\), but is \(2, 4\)"
    ):
        ensmix.load_run(model)


def test_it_predicts_without_the_files_that_are_for_other_programs(model, image):
    expected = list(ensmix.predict(model, image))
    for name in ("model.json", "model.jaxexport", "README.md"):
        (model / name).unlink()
    assert list(ensmix.predict(model, image)) == expected


def test_an_empty_mount_point_is_filled_and_not_replaced(model):
    Path("mounted/lost+found").mkdir(parents=True)
    Path("mounted/.ensmix.12.partial/model").mkdir(parents=True)
    before = Path("mounted").stat().st_ino
    ensmix.export(model, "mounted", onnx=False)
    assert Path("mounted").stat().st_ino == before
    assert names("mounted") == names(model) | {"lost+found"}
    assert ensmix.load_run("mounted").results == ensmix.load_run(model).results


def test_it_removes_what_a_killed_export_left(model):
    Path("out/.ensmix.34.partial/model").mkdir(parents=True)
    ensmix.export(model, "out/model", onnx=False)
    assert names("out") == {"model"}


@pytest.mark.parametrize("out", ["empty", "empty/new"])
def test_a_full_disk_leaves_nothing(model, monkeypatch, out):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("empty").mkdir()
    monkeypatch.setattr("ensmix.runs.folder.RunFolder.write_description", full)
    with pytest.raises(InputError, match="No space left"):
        ensmix.export(model, out, onnx=False)
    assert not names("empty")


def test_an_export_on_a_read_only_disk_is_recalibrated(model, monkeypatch, capsys):
    def read_only_beside_the_model(function):
        def guarded(path, *arguments, **options):
            if "theirs" in str(path):
                raise OSError(errno.EROFS, "Read-only file system")
            return function(path, *arguments, **options)

        return guarded

    write_photos("new", count=4, first=1000)
    monkeypatch.setattr(Path, "mkdir", read_only_beside_the_model(Path.mkdir))
    monkeypatch.setattr(filelock, "FileLock", read_only_beside_the_model(filelock.FileLock))
    assert main(["evaluate", "theirs", "--data=new", "--recalibrate=again", "--no-onnx"]) == 0
    assert "Read-only file system" in capsys.readouterr().err
    assert ensmix.load_run("again").predictor.safeguards.counts.tolist() == [4, 4, 4]


def test_a_model_too_large_for_one_file_is_refused_and_still_predicts(fitted, monkeypatch):
    monkeypatch.setattr("ensmix.deploy.portable.MOST_FILE_BYTES", 100)
    with pytest.raises(InputError, match=r"weights take .* GB.* Predict with the run itself"):
        ensmix.export(fitted.workdir, "large")
    assert not Path("large").exists()
    (answer,) = ensmix.predict(fitted.workdir, next(write_photos("new", count=1).rglob("*.png")))
    assert answer.prediction in fitted.class_names
