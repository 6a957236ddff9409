import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ensmix
from ensmix.cli import main
from ensmix.studies.shipped import TABLES
from tests.studies.copies import FLAGS, copy_as, planned, rows_of

OWN_ROW = """
from ensmix import load_config

def get_config(scale):
    config = load_config("digits_camixup:" + scale, {changes})
    config.name = "{name}"
    return config
"""


def own_row(name, changes):
    Path(f"{name}.py").write_text(OWN_ROW.format(name=name, changes=changes))
    return f"--add={name}.py"


@pytest.mark.draws
def test_a_table_shares_runs_survives_a_failed_row_and_is_not_run_twice(
    tiny_run, capsys, monkeypatch
):
    monkeypatch.setattr("ensmix.report.run_page.run_page", lambda *_: "")
    shutil.copytree(tiny_run.workdir, "runs/any name")
    scaled = own_row("scaled", {"predictor.name": "temperature"})
    broken = own_row("broken", {"augment.chain": "tests.outside:Poison"})
    shift = ["--config.shift.source=generated", "--config.shift.size=20"]
    arguments = ["digits", "--rows=CAMixup", "--seeds=2", scaled, *FLAGS, *shift]
    actions = [line[0] for line in planned(capsys, *arguments)]
    assert actions == ["evaluate", "evaluate", "train", "evaluate"]

    assert main(["reproduce", *arguments, broken]) == 1
    output, errors = capsys.readouterr()
    assert errors.count("Training digits_camixup") == 1
    assert "Training scaled" not in errors
    assert "(broken), seed 1 failed: The loss became nan" in output

    out = Path("runs/digits-paper")
    camixup, _, failed = rows_of(out / "table.csv")
    runs = tiny_run, ensmix.load_run("runs/digits_camixup-paper-seed1")
    eces = [run.results["test"]["ensemble"]["ece"] for run in runs]
    assert float(camixup["ece"]) == pytest.approx(np.mean(eces), abs=1e-5)
    assert float(camixup["ece_sd"]) == pytest.approx(np.std(eces, ddof=1), abs=1e-5)
    assert (failed["method"], failed["seeds"], failed["ece"]) == ("broken", "0", "")
    for name in ("table.md", "table.tex", "index.html"):
        assert "(broken), seed 0 failed" in (out / name).read_text()
    figures = {path.stem.removeprefix("digits-") for path in out.glob("figures/*.svg")}
    assert {"reliability-1", "reliability-1-shift", "severity", "errors"} < figures
    assert "gate-camixup" in figures
    assert all(Image.open(out / f"figures/digits-{name}.png").width > 1500 for name in figures)

    assert {line[0] for line in planned(capsys, *arguments)} == {"done"}
    Path("runs/digits_camixup-paper-seed1/results.json").unlink()
    assert [line[0] for line in planned(capsys, *arguments)] == ["done", "done", "resume", "done"]


def test_shares_cover_the_plan_once_and_keep_a_runs_rows_together(capsys):
    whole = planned(capsys, "view-2")
    shares = [planned(capsys, "view-2", f"--share={n}/4") for n in range(1, 5)]
    assert sorted(line for share in shares for line in share) == sorted(whole)
    runs = [{line[3].split("/")[1] for line in share} for share in shares]
    assert sorted(map(len, runs)) == [6, 6, 6, 6]
    assert len(set.union(*runs)) == 24
    assert main(["reproduce", "view-2", "--share=0/4"]) == 2


def test_a_share_trains_its_runs_and_gather_writes_the_table(tiny_run, capsys):
    shutil.copytree(tiny_run.workdir, "runs/first")
    command = ["reproduce", "digits", "--rows=CAMixup", "--seeds=3", *FLAGS]
    assert main([*command, "--share=2/3"]) == 0
    assert {path.name for path in Path("runs").iterdir()} == {"first", "digits_camixup-paper-seed1"}
    capsys.readouterr()
    assert main([*command, "--gather"]) == 2
    output, errors = capsys.readouterr()
    assert ("seed 2 failed" in output, "Training" in errors) == (True, False)
    assert rows_of("runs/digits-paper/table.csv")[0]["seeds"] == "2"


@pytest.mark.parametrize(("table", "rows"), [("1", 10), ("2", 6), ("4", 16), ("5", 1)])
def test_a_dry_run_lists_every_row_and_seed_and_writes_nothing(table, rows, capsys):
    lines = planned(capsys, f"calibration-{table}")
    assert len({line[3] for line in lines}) == 3 * rows
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", [f"calibration-{n}" for n in (1, 2, 4)])
def test_each_row_has_the_papers_values_for_its_table(name):
    table = TABLES[name]
    assert {ensmix.load_config(row.experiment).paper.table for row in table.rows} == {name}
    assert {label for o in table.overlays for label in o.labels} <= {
        row.label for row in table.rows
    }


@pytest.mark.parametrize(
    ("table", "trained", "evaluated"),
    [("view-2", 8, 3), ("view-3", 1, 3), ("view-ablations", 2, 11)],
)
def test_rows_that_differ_only_in_their_predictor_train_once(table, trained, evaluated, capsys):
    actions = [line[0] for line in planned(capsys, table, "--seeds=1")]
    assert sorted(actions) == ["evaluate"] * evaluated + ["train"] * trained


def test_a_table_of_costs_has_each_rows_nll_and_minutes(tiny_run, monkeypatch):
    monkeypatch.setitem(TABLES, "digits", dataclasses.replace(TABLES["digits"], layout="costs"))
    shutil.copytree(tiny_run.workdir, "runs/first")
    assert main(["reproduce", "digits", "--rows=CAMixup", "--seeds=1", *FLAGS]) == 0
    (row,) = rows_of("runs/digits-paper/table.csv")
    assert float(row["nll"]) == tiny_run.results["test"]["ensemble"]["nll"]
    assert 60 * float(row["minutes"]) == pytest.approx(sum(r["seconds"] for r in tiny_run.history))


def test_an_export_is_not_taken_for_a_run(tiny_run, capsys):
    ensmix.export(tiny_run.workdir, "runs/best", onnx=False)
    (line,) = planned(capsys, "digits", "--seeds=1", "--rows=CAMixup", *FLAGS)
    assert line[0] == "train"
    assert main(["compare", "runs/best", str(tiny_run.workdir), "--out=out"]) == 2
    assert "is an export" in capsys.readouterr().err


def test_rows_are_picked_by_data_set_method_or_pattern(capsys):
    def picked(*patterns):
        return [
            line[1] for line in planned(capsys, "calibration-1", "--seeds=1", "--rows", *patterns)
        ]

    assert len(picked("cifar10")) == 5
    assert picked("Mixup1", "cifar100_b*") == ["cifar10_mixup1", "cifar100_be", "cifar100_mixup1"]


def test_a_folder_of_another_experiment_is_left_alone(tiny_run, capsys):
    shutil.copytree(tiny_run.workdir, "runs/digits_camixup-paper-seed0")
    ((action, _, _, folder, _),) = planned(capsys, "digits", "--rows=CAMixup", "--seeds=1")
    assert action == "train"
    assert folder.startswith("runs/digits_camixup-paper-seed0-")


def test_a_run_from_other_data_is_not_reported(tiny_run, capsys):
    shutil.copytree(tiny_run.workdir, "runs/old")
    stored = Path("runs/old/config.json")
    stored.write_text(stored.read_text().replace("crc32:", "crc32:1"))
    assert main(["reproduce", "digits", "--rows=CAMixup", "--seeds=1", *FLAGS]) == 2
    assert "runs/old was made from other data" in capsys.readouterr().err


def test_an_added_file_may_name_its_own_scale_or_have_none(capsys):
    Path("fixed.py").write_text("def get_config(): return {}")
    added = ["--add=fixed.py", "--add=moons_erm:fitted"]
    lines = planned(capsys, "digits", "--rows=plain", "--seeds=1", "--scale=smoke", *added)
    assert [line[3].split("-")[1] for line in lines] == ["smoke", "paper", "fitted"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calibration-3"], "Unknown table"),
        (["digits", "--rows=cifar10"], "matches no row"),
        (["digits", "--scale=huge"], "Unknown scale"),
        (["digits", "--rows=CAMixup", "--config.augment.camixup.by=group"], "no groups"),
        (["digits", "--seeds=0"], "1 or more"),
        (["digits", "--add=absent.py"], "no config file"),
        (["digits", "--config.shift.source=published"], "9 of 9 runs failed"),
    ],
)
def test_a_mistake_trains_nothing(arguments, message, capsys):
    assert main(["reproduce", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()


def test_compare_averages_seeds_and_names_what_differs(tiny_run):
    longer = tiny_run.config.train.to_dict() | {"epochs": 9}
    runs = [
        copy_as(tiny_run, "a", 0.5),
        copy_as(tiny_run, "b", 0.7, seed=1),
        copy_as(tiny_run, "again", 0.7, seed=1),
        copy_as(tiny_run, "c", 0.9, train=longer),
    ]
    assert main(["compare", *runs]) == 0
    rows = [
        (r["method"], r["seeds"], float(r["accuracy"])) for r in rows_of("comparison/table.csv")
    ]
    assert rows == [
        ("digits_camixup train.epochs=4", "2", pytest.approx(0.6)),
        ("digits_camixup train.epochs=9", "1", 0.9),
    ]


def test_compare_refuses_other_data_and_a_folder_that_is_not_its_own(copy, capsys):
    fewer = ensmix.evaluate(copy, {"data.test_size": 50}).workdir
    assert main(["compare", "copy", str(fewer)]) == 2
    assert "different data: copy on 450 examples" in capsys.readouterr().err
    assert main(["compare", "copy", "--out=copy"]) == 2
    assert main(["compare", "copy", "nowhere"]) == 2
    assert not Path("comparison").exists()


@pytest.mark.slow
def test_table_5_on_real_cifar(real_cifar10):
    flags = ["--scale=smoke", "--seeds=2", f"--config.data.dir={real_cifar10}"]
    assert main(["reproduce", "calibration-5", *flags]) == 0
    cat = rows_of("runs/calibration-5-smoke/table.csv")[3]
    assert (cat["name"], cat["count"], cat["paper_accuracy"]) == ("cat", "10", "0.9062")
    assert "at another scale" in Path("runs/calibration-5-smoke/table.md").read_text()
