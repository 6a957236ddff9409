"""Runs of a user's own component, before and after its file is edited."""

import json
import sys
from pathlib import Path

import pytest

import ensmix
from ensmix.cli import main
from ensmix.runs.code import source_fingerprint
from tests.studies.copies import FLAGS, copy_as, planned, rows_of
from tests.tiny import stopping_at, tiny_arguments, train_tiny

SOURCE = """
from ensmix.augment import Augmentation
from ensmix.predictors.members import Members

class Idle(Augmentation):
    def apply(self, state, key, batch):
        return batch

class Same(Members):
    pass

VERSION = {}
"""
NO_COMMITS = {"commit": None, "ensmix_commit": None}
IN_TRAINING = {"augment.chain": "crop_flip,camixup,method:Idle"}
TABLE = ["digits", "--rows=CAMixup", "--seeds=2", *FLAGS]


@pytest.fixture
def edit(monkeypatch):
    """Writes a version of `method.py`, as a new process would find it. Gives its fingerprint."""

    def write(version):
        sys.modules.pop("method", None)
        Path("method.py").write_text(SOURCE.format(version))
        return source_fingerprint("method:Idle")

    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    sys.modules.pop("method", None)


def sources(run):
    return json.loads(Path(run, "config.json").read_text())["code"]["sources"]


def test_a_run_says_that_its_code_has_changed_and_trains_again_if_asked(edit, capsys):
    first, command = edit(1), ["train", *tiny_arguments("run", IN_TRAINING)]
    with stopping_at(20), pytest.raises(ensmix.PreemptedError):
        train_tiny("run", IN_TRAINING)
    second = edit(2)
    assert main(command) == 0
    assert "from both versions" in capsys.readouterr().err
    assert sources("run") == {"method:Idle": f"{first}+{second}"}

    assert main(command) == 0
    output, errors = capsys.readouterr()
    assert ("from old code" in output, "--retrain" in errors) == (True, True)
    assert "already finished" not in errors

    edit("2\nIdle.apply = lambda *_: typo")
    with pytest.raises(NameError):
        main([*command, "--retrain"])
    assert [path.name for path in Path().glob("run*")] == ["run"]

    edit(2)
    assert main([*command, "--retrain"]) == 0
    assert (sources("run"), len(ensmix.Run("run-old1").history)) == ({"method:Idle": second}, 4)
    capsys.readouterr()
    assert main([*command, "--retrain"]) == 0
    assert "already finished" in capsys.readouterr().err


def test_a_table_never_averages_seeds_of_different_code(tiny_run, edit, capsys):
    table = [*TABLE, f"--config.augment.chain={IN_TRAINING['augment.chain']}"]
    versions = [edit(1), edit(2)]
    for seed, version in enumerate(versions):
        code = NO_COMMITS | {"sources": {"method:Idle": version}}
        copy_as(tiny_run, f"runs/{seed}", seed, IN_TRAINING | {"seed": seed}, code=code)

    assert main(["reproduce", *table]) == 0
    assert all("method:Idle has changed" in text for text in capsys.readouterr())
    found = [(row["method"], row["accuracy"]) for row in rows_of("runs/digits-paper/table.csv")]
    assert found == [("CAMixup", "1.0"), (f"CAMixup (old code {versions[0]})", "0.0")]
    assert [r["old_code"] for r in ensmix.load_records("runs/digits-paper")] == [False, True]

    again, kept = planned(capsys, *table, "--retrain")
    assert (again[0], Path(again[3]).exists(), kept[0]) == ("train", False, "done")
    copy_as(tiny_run, again[3], 1, IN_TRAINING, code=code)
    assert [line[3] for line in planned(capsys, *table)] == [again[3], "runs/1"]

    Path("method.py").unlink()
    del sys.modules["method"]
    assert main(["compare", "runs/0", "runs/1", again[3]]) == 0
    seeds = {row["method"]: row["seeds"] for row in rows_of("comparison/table.csv")}
    assert seeds == {f"digits_camixup (code {v})": str(n) for n, v in enumerate(versions, 1)}


def test_an_edited_predictor_is_only_scored_again(tiny_run, edit, capsys):
    changes = {"predictor.name": "method:Same"}
    code = NO_COMMITS | {"sources": {"method:Same": edit(1)}}
    copy_as(tiny_run, "runs/0", 0.0, changes, code=code)
    now = edit(2)
    table = [*TABLE, "--seeds=1", "--config.predictor.name=method:Same", "--retrain"]
    assert main(["reproduce", *table]) == 0
    run = ensmix.Run("runs/0")
    assert (sources("runs/0"), run.history) == ({"method:Same": now}, tiny_run.history)
    assert run.results["test"] == tiny_run.results["test"]


def test_a_table_imports_no_module_of_another_experiments_run(tiny_run, edit, capsys):
    copy_as(
        tiny_run,
        "runs/theirs",
        0.0,
        IN_TRAINING,
        code=NO_COMMITS | {"sources": {"method:Idle": edit(1)}},
    )
    edit(1 / 3)
    sys.modules.pop("method", None)
    assert [line[0] for line in planned(capsys, *TABLE)] == ["train", "train"]
    assert "method" not in sys.modules
