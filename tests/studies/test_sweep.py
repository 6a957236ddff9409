import sys
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix.cli import main
from ensmix.report.plots import style
from ensmix.studies import plots
from ensmix.studies.plots import risk_and_coverage
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.rows import sweep_table
from ensmix.studies.table import Presentation
from tests.studies.copies import FLAGS, copy_as, planned, rows_of

ALPHA = "augment.camixup.alpha"
SWEEP = ["sweep", "--config=digits_camixup", f"--over={ALPHA}=0.5,2", "--seeds=2", *FLAGS]
OUT = Path("runs/sweep-digits_camixup-alpha-paper")
TABLE = """
from ensmix import Table, TableRow

TABLE = Table(title="Mine", rows=[TableRow("a", "digits_be"), TableRow({row})], {more})
"""


@pytest.fixture
def swept(tiny_run):
    """The four runs of `SWEEP`. The predictions of the last two have only wrong answers."""
    for number, (alpha, seed) in enumerate([(0.5, 0), (0.5, 1), (2, 0), (2, 1)]):
        path = copy_as(tiny_run, f"runs/{number}", number / 10, {ALPHA: alpha, "seed": seed})
        if alpha == 2:
            saved = dict(np.load(file := Path(path, "predictions/test.npz")))
            np.savez(file, **saved | {"probs": np.eye(10)[(saved["labels"] + 1) % 10]})
    return tiny_run


def test_every_combination_is_a_row_and_lists_go_in_brackets():
    table = sweep_table(["a.py:cpu", "dir/b.py"], ["k=1, 2", "w=[8,16],(4,)"])
    assert [(row.label, row.experiment) for row in table.rows[::7]] == [
        ("a k=1 w=[8,16]", "a.py:cpu"),
        ("b k=2 w=(4,)", "dir/b.py"),
    ]
    assert len({tuple(row.changes.values()) for row in table.rows}) == 4


def test_a_sweep_is_planned_and_shared_like_any_table(capsys):
    words = "--config", "digits_be:smoke", "digits_mixup", "--over", "network.widths=[4],[4,8]"
    whole = planned(capsys, *words, command="sweep")
    assert len({line[3] for line in whole}) == 12
    assert all("-smoke-" in line[3] for line in whole)
    assert planned(capsys, *words, "--share=2/5", command="sweep") == whole[1::5]


def test_a_sweep_gives_records_and_paired_differences_under_the_users_labels(swept, capsys):
    labels = ["--label", ALPHA, "a", "--label", f"{ALPHA}=2", "=two", "--title=Gates"]
    assert main([*SWEEP, "--baseline=a=0.5", *labels]) == 0
    assert "Training" not in capsys.readouterr().err

    records = ensmix.load_records(OUT)
    found = [(r["method"], r["seed"], r[ALPHA], r["accuracy"]) for r in records]
    assert found == [
        ("a=0.5", 0, 0.5, 0),
        ("a=0.5", 1, 0.5, 0.1),
        ("=two", 0, 2, 0.2),
        ("=two", 1, 2, 0.3),
    ]
    last, test = rows_of(OUT / "runs.csv")[-1], swept.results["test"]["ensemble"]
    assert (list(last), last["method"]) == (list(records[0]), "'=two")
    assert all(float(last[key]) == test[key] for key in ("nll", "ece", "aurc"))

    accuracy, *others = rows_of(OUT / "differences.csv")
    assert float(accuracy["difference"]) == pytest.approx(-test["accuracy"])
    assert float(others[-1]["difference"]) == pytest.approx(1 - test["aurc"])
    assert {row["verdict"] for row in (accuracy, *others)} == {"worse"}
    assert r"\caption{Gates}" in (OUT / "table.tex").read_text()
    assert (OUT / "figures/digits-sweep-augment-camixup-alpha.pdf").exists()

    assert main(["compare", "runs/0", "--baseline=runs/2", f"--out={OUT}"]) == 0
    assert {row["verdict"] for row in rows_of(OUT / "differences.csv")} == {"better"}
    assert main(["compare", "runs/0", f"--out={OUT}"]) == 0
    assert not [*OUT.glob("differences.*"), *OUT.glob("figures/*sweep*")]


def test_each_swept_value_has_its_own_baseline(swept):
    Path("other.py").write_text(
        "import ensmix\n"
        "def get_config(): return ensmix.load_config('digits_camixup', {'optimizer.momentum': 0.5})"
    )
    copy_as(swept, "runs/other", changes={ALPHA: 2, "optimizer.momentum": 0.5})
    assert (
        main([*SWEEP, "--config=other.py", "--baseline=digits_camixup", "--name=x", "--gather"])
        == 2
    )
    found = {(row["method"], row["baseline"]) for row in rows_of("runs/x-paper/differences.csv")}
    assert found == {(f"other {ALPHA}=2", f"digits_camixup {ALPHA}=2")}


@pytest.mark.draws
def test_the_figures_show_the_runs_and_fit_a_column(swept):
    runs = [ensmix.Run(f"runs/{number}") for number in range(4)]
    entries = [RowRuns(str(n), runs[n : n + 2], runs[n].experiment, keys=[ALPHA]) for n in (2, 0)]
    with style.in_print(3.25):
        figure = plots.against_key(entries, ALPHA, Presentation(labels={ALPHA: "strength"}))
        pdf = style.render(figure, "pdf")
        risks = risk_and_coverage(entries, style.looks_of("20")).axes[0].lines
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), [[0.5, 0.05], [2, 0.25]])
    assert figure.get_supxlabel() == "strength"
    assert (b"/MediaBox [ 0 0 234 " in pdf, b"/Type3" in pdf) == (True, False)
    error = 1 - swept.results["test"]["ensemble"]["accuracy"]
    assert [line.get_ydata()[-1] for line in risks] == pytest.approx([1, error])


def test_a_table_file_finds_the_experiments_beside_it(capsys, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("paper").mkdir()
    Path("paper/b.py").write_text("def get_config(scale): return {}")
    row = '"b", "b.py", {"train.epochs": 1}'
    Path("paper/mine.py").write_text(TABLE.format(row=row, more='swept=["train.epochs"]'))
    lines = planned(capsys, "paper/mine.py", "--seeds=1", "--scale=smoke")
    assert [(line[1], line[-1]) for line in lines] == [("digits_be", "a"), ("b", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "is no table file"),
        ("\n1 / 0", "line 2: ZeroDivisionError"),
        (TABLE.format(row='"a", "digits_mixup"', more=""), "Two rows"),
        (TABLE.format(row='"b", "digits_be"', more=""), "the same experiment"),
        (TABLE.format(row='"b", "digits_be", 3', more=""), "TABLE.rows.1.changes cannot be 3"),
        (TABLE.format(row='"b", "digits_mixup"', more='swept=["k"]'), "no row changes"),
    ],
)
def test_a_faulty_table_file(text, message, capsys):
    Path("mine.py").write_text(text)
    assert main(["reproduce", "mine.py"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--over=ensemble.size"], "Give KEY=A,B"),
        (["--over=ensemble.size=2,,4"], "Give KEY=A,B"),
        (["--over=ensemble.sise=2,4"], "Did you mean ensemble.size"),
        (["--over=ensemble.size=2,0"], "ensemble.size cannot be"),
        (["--over=optimizer.learning_rate=1,1.0"], "the same experiment"),
        (["--over=data.dir=a,b"], "the same experiment"),
        (["--over=seed=1,2"], "--seeds N"),
        (["--over", "train.epochs=1", "train.epochs=2"], "twice"),
        (["--over", *(f"k{n}=1,2" for n in range(40))], "the limit is 500"),
        (["--over=train.epochs=1,2", "--config.train.epochs=3"], "would undo the sweep"),
        (["--over=train.epochs=1,2", "--baseline=digits_be"], "several rows"),
        (["--over=train.epochs=1,2", "--label", "1", "2"], "would call two rows"),
        (["--baseline=digits"], "Did you mean 'digits_be'"),
        (["--label", "digit_be", "x"], "Did you mean 'digits_be'"),
        (["--pdf-width=80"], "Give inches"),
        (["--name=../x"], "is a path"),
    ],
)
def test_a_mistake_trains_nothing(words, message, capsys):
    assert main(["sweep", "--config=digits_be", *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()


def test_records_that_are_missing_or_too_new_are_refused():
    with pytest.raises(ensmix.InputError, match="missing or damaged"):
        ensmix.load_records(".")
    Path("runs.json").write_text('{"format": 3, "runs": []}')
    with pytest.raises(ensmix.InputError, match="Upgrade"):
        ensmix.load_records("runs.csv")
