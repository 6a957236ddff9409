import errno
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import ensmix
from ensmix import InputError
from ensmix.runs import checkpoints
from tests.photo_files import fit_quickly
from tests.tiny import assert_same_run, stopping_at, train_tiny


@pytest.fixture
def fit_again(fitted):
    shutil.copytree(fitted.workdir, "run")
    cache = {"data.dir": str(fitted.workdir.parent / "cache")}
    return lambda **options: fit_quickly(fitted.workdir.parent / "photos", "run", cache, **options)


def test_a_run_under_a_path_like_a_pattern_resumes_and_opens(tiny_run):
    with stopping_at(15), pytest.raises(ensmix.PreemptedError):
        train_tiny("runs [2024]/what?*")
    assert_same_run(train_tiny("runs [2024]/what?*"), tiny_run)


def test_a_run_is_not_finished_unless_its_weights_read_back(copy, monkeypatch):
    leave = checkpoints.CheckpointWriter.__exit__

    def leave_and_lose_them(writer, *details):
        leave(writer, *details)
        shutil.rmtree(copy / "checkpoints/24/default")

    shutil.rmtree(copy / "checkpoints/24")
    (copy / "results.json").unlink()
    monkeypatch.setattr(checkpoints.CheckpointWriter, "__exit__", leave_and_lose_them)
    with pytest.raises(InputError, match="Cannot read the checkpoint"):
        train_tiny(copy)
    assert not (copy / "results.json").exists()


def test_nor_is_it_called_finished_once_they_are_damaged(copy, capsys):
    shutil.rmtree(copy / "checkpoints/24/default")
    with pytest.raises(InputError, match="Cannot read the checkpoint"):
        train_tiny(copy)
    assert "finished" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "name",
    [
        "model.safetensors",
        "model.json",
        "predictor.msgpack",
        "encoder.safetensors",
        "folds.safetensors",
    ],
)
def test_a_workdir_with_somebody_elses_model_is_refused(name):
    Path(name).write_text("mine")
    with pytest.raises(InputError, match=f"holds {name}"):
        train_tiny(".")
    assert Path(name).read_text() == "mine"


def test_an_exports_files_do_not_replace_a_runs_weights(tiny_run, copy):
    (copy / "model.json").write_text("mine")
    run = ensmix.Run(copy)
    zeros = jax.tree.map(np.zeros_like, tiny_run.model.variables)
    run.folder.write({"model.safetensors": zeros})
    assert_same_run(ensmix.load_run(copy), tiny_run)


@pytest.mark.parametrize("last", ["config.json", "results.json"])
def test_a_full_disk_leaves_the_old_promises(fitted, fit_again, monkeypatch, last):
    write_bytes = Path.write_bytes

    def filling_up(path, content):
        if path.name.startswith(last):
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling_up)
    with pytest.raises(InputError, match="No space left"):
        fit_again(coverage=0.5)
    run = ensmix.load_run("run")
    assert run.predictor.safeguards.coverage == run.config.predictor.coverage == 0.9
    assert run.results == fitted.results
    assert not [*Path("run").glob(".*.partial")]


def test_the_same_command_writes_a_deleted_report_and_tidies_up(fitted, fit_again):
    Path("run/report.html").unlink()
    (left := Path("run/predictions/.ensmix.4711.partial")).mkdir()
    fit_again()
    pages = (Path(run, "report.html").read_text() for run in ("run", fitted.workdir))
    again, first = (re.sub(r'svg\+xml;base64,[^"]*', "", page) for page in pages)  # Blank in tests.
    assert again == first
    assert not left.exists()


def test_a_run_stays_usable_if_scoring_it_again_fails(fitted, fit_again, monkeypatch):
    monkeypatch.setattr("ensmix.training.train.score", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit_again(class_shares={"10": 0.5})
    assert ensmix.load_run("run").results == fitted.results


def test_a_resume_that_fails_leaves_the_config_as_it_was(copy):
    (copy / "results.json").unlink()
    for checkpoint in (copy / "checkpoints").iterdir():
        shutil.rmtree(checkpoint / "default")
    config = (copy / "config.json").read_text().replace(jax.__version__, "older")
    (copy / "config.json").write_text(config)
    with pytest.raises(InputError, match="Cannot read the checkpoint"):
        train_tiny(copy)
    assert (copy / "config.json").read_text() == config
