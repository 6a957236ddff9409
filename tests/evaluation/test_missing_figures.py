"""Runs whose published corruptions cannot be downloaded until later."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.core.corruption_names import CORRUPTIONS
from ensmix.data.digits import Digits
from ensmix.data.shift import sets
from tests.corrupted_files import write_corruptions
from tests.jobs import prepared
from tests.server import serving
from tests.tiny import TINY, assert_same_run, tiny_arguments, train_tiny

PUBLISHED = {"shift.source": "published"}
FLAGS = [f"--config.{key}={value}" for key, value in (TINY | PUBLISHED).items()]
TABLE = ["reproduce", "digits", "--rows=CAMixup", "--seeds=2", *FLAGS]
SETS = Path("data/digits-C")


@pytest.fixture(autouse=True)
def requests(monkeypatch):
    with serving(403, name="digits-C.tar") as (remote, requests):
        monkeypatch.setitem(sets.ARCHIVES, Digits, remote)
        yield requests


def lacking(run, path, seed=0):
    """A copy of `run`, as if its download had failed."""
    shutil.copytree(run.workdir, path)
    for name, change in {
        "config.json": {"seed": seed, "shift": {"source": "published"}},
        "results.json": {"missing": ["shift"]},
    }.items():
        file = Path(path, name)
        file.write_text(json.dumps(json.loads(file.read_text()) | change))
    return path


def test_a_run_trains_without_them_and_the_same_command_adds_them(tiny_run, capsys):
    command = ["train", *tiny_arguments("my run", PUBLISHED)]
    assert main(command) == 0
    output, errors = capsys.readouterr()
    for part in errors.split("Training digits_camixup"):
        assert "answered 403" in part
        assert "`ensmix download`" in part
    assert "cA and cE are missing" in output
    assert "cA and cE are missing" in Path("my run/report.html").read_text()
    assert not Path("data/generated-corruptions").exists()
    before = ensmix.Run("my run").results

    write_corruptions(SETS)
    assert main(command) == 0
    output, errors = capsys.readouterr()
    assert "Training" not in errors
    assert "missing" not in output + Path("my run/report.html").read_text()
    run = ensmix.load_run("my run")
    assert_same_run(run, tiny_run)
    shift = run.results.pop("shift")
    assert run.results | {"missing": ["shift"]} == before
    images = np.concatenate([np.load(SETS / f"{name}.npy") for name in CORRUPTIONS])
    right = run.predict(images).classes == np.tile(np.load(SETS / "labels.npy"), 15)
    assert shift["ensemble"]["accuracy"] == pytest.approx(right.mean())


def test_a_failure_to_add_them_leaves_the_run_finished(tiny_run, monkeypatch):
    before = Path(lacking(tiny_run, "run"), "results.json").read_bytes()
    assert train_tiny("run", PUBLISHED).results["missing"] == ["shift"]
    write_corruptions(SETS)
    monkeypatch.setattr("ensmix.evaluators.shift.tally", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_tiny("run", PUBLISHED)
    assert Path("run/results.json").read_bytes() == before


def test_evaluate_gives_them_to_the_run_too_and_never_drops_them(tiny_run):
    write_corruptions(SETS)
    done = ensmix.evaluate(lacking(tiny_run, "run"), {"runtime.devices": 1})
    run = ensmix.Run("run")
    assert run.results == tiny_run.results | {"shift": done.results["shift"]}
    assert len(run.shift["sets"]) == 75
    shutil.rmtree(SETS)
    with pytest.raises(InputError, match="would lose its shift figures"):
        ensmix.evaluate("run")


@pytest.mark.parametrize("damaged", ["digits-C/fog.npy", "digits-C.tar"])
def test_damaged_files_are_still_refused_before_training(damaged):
    Path("data", damaged).parent.mkdir(parents=True)
    Path("data", damaged).write_bytes(b"half")
    with pytest.raises(InputError, match=r"Cannot use|fails its checksum"):
        prepared(PUBLISHED)


def test_a_table_names_the_seeds_that_lack_them_and_completes_them(tiny_run, requests, capsys):
    def first_row(folder):
        with Path(folder, "table.csv").open() as file:
            return next(csv.DictReader(file))

    runs = [lacking(tiny_run, f"runs/{seed}", seed) for seed in range(2)]
    assert (main(TABLE), len(requests)) == (0, 1)
    assert "missing for digits CAMixup (seeds 0, 1)" in capsys.readouterr().out

    write_corruptions(SETS)
    shutil.rmtree("runs/1/checkpoints")
    assert main(TABLE) == 2
    assert "Training" not in capsys.readouterr().err
    assert ["shift" in ensmix.Run(run).results for run in runs] == [True, False]
    assert main(["compare", *runs]) == 0
    for folder in ("runs/digits-paper", "comparison"):
        assert (first_row(folder)["seeds"], first_row(folder).get("corrupted_ece")) == ("2", None)
        assert "(seed 1), because" in Path(folder, "table.md").read_text()


@pytest.mark.slow
def test_check_says_so(capsys):
    assert main(["check", *tiny_arguments("run", PUBLISHED)]) == 0
    output, errors = capsys.readouterr()
    assert ("shift         missing" in output, "answered 403" in errors) == (True, True)
