"""Vectors from a file, with further test sets and groups, all the way to a table."""

import csv
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.data.array_file import ArrayFile
from ensmix.data.loading import load_dataset
from ensmix.metrics import score
from ensmix.studies.comparison import compare
from ensmix.studies.table import Presentation


def write_vectors(counts, **changes):
    """The group "hard" is noisier, and so is the set test_Far."""
    random, arrays = np.random.default_rng(0), {}
    for split, count in counts.items():
        labels, is_hard = np.arange(count) % 3, np.arange(count) % 2
        noise = (0.3 + is_hard + ("Far" in split))[:, None] * random.normal(size=(count, 5))
        arrays[f"x_{split}"] = 2 * np.eye(5)[labels] + noise
        arrays[f"y_{split}"] = np.array(["ash", "elm", "oak"])[labels]
        arrays[f"groups_{split}"] = np.array(["easy", "hard"])[is_hard]
    np.savez("vectors.npz", **arrays | changes)
    return arrays


def loaded():
    return load_dataset(ArrayFile(path="vectors.npz"), needs_validation=False)


def test_vectors_are_taken_as_they_are_and_a_test_split_is_drawn_if_there_is_none():
    arrays = write_vectors({"train": 60, "val": 9, "test": 12, "test_Far": 6})
    data = loaded()
    assert data.info.counts == {"train": 60, "validation": 9, "test": 12, "test_Far": 6}
    assert (data.info.class_names, data.info.group_names) == (
        ("ash", "elm", "oak"),
        ("easy", "hard"),
    )
    np.testing.assert_allclose(data.splits["test_Far"].inputs, arrays["x_test_Far"], rtol=1e-6)
    write_vectors({"train": 60})
    assert loaded().info.counts == {"train": 51, "test": 9}

    images = np.linspace(0, 1, 20 * 3 * 8 * 8).reshape(20, 3, 8, 8)
    np.savez("vectors.npz", x=images, y=np.arange(20) % 2, class_names=["z", "a"])
    assert (loaded().info.input_shape, loaded().info.class_names) == ((8, 8, 3), ("z", "a"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_test": np.full((6, 5), np.nan)}, "NaN"),
        ({"x_test": np.ones((6, 4))}, "differ in shape"),
        ({"y_test": ["fir"] * 6}, "classes that training lacks: fir"),
        ({"y_test": [-1] * 6}, "the label -1"),
        ({"y_train": ["ash"] * 12}, "Give two that differ"),
        ({"groups_test": ["a"]}, "1 groups"),
        ({"x": np.ones((2, 5)), "y": [0, 1]}, "each split once"),
    ],
)
def test_arrays_that_cannot_be_right(changes, message):
    write_vectors({"train": 12, "test": 6}, **changes)
    with pytest.raises(InputError, match=message):
        loaded()


def test_fit_says_where_vectors_go():
    write_vectors({"train": 12})
    with pytest.raises(InputError, match="--config vectors"):
        ensmix.fit("vectors.npz")


def rows_of(name):
    return [*csv.DictReader(Path(f"runs/sweep-vectors-epochs-paper/{name}").open())]


@pytest.mark.draws
def test_every_test_set_and_the_worst_group_reach_the_tables(capsys):
    write_vectors({"train": 300, "test": 120, "test_Far": 90})
    flags = ["--config.runtime.devices=1", "--config.augment.camixup.by=group", "--seeds=1"]
    sweep = ["sweep", "--config=vectors", "--over=train.epochs=1,5", "--baseline=train.epochs=1"]
    assert main([*sweep, *flags]) == 0
    assert "test_Far worst group's ECE" in capsys.readouterr().out
    records = ensmix.load_records("runs/sweep-vectors-epochs-paper")
    run = ensmix.load_run(records[1]["folder"])
    assert run.results["test_Far"].keys() == run.results["test"].keys()
    assert "Each group of test_Far" in (run.workdir / "report.html").read_text()

    for name, prefix in (("test", ""), ("test_Far", "test_Far.")):
        saved = run.predictions(name)
        easy, hard = (
            score(saved.labels[n::2], probs=saved.probs[n::2])["ensemble"] for n in (0, 1)
        )
        assert records[1][f"{prefix}accuracy"] == pytest.approx(
            np.mean(saved.classes == saved.labels)
        )
        assert records[1][f"{prefix}worst_group_accuracy"] == hard["accuracy"] < easy["accuracy"]
        assert records[1][f"{prefix}worst_group_ece"] == pytest.approx(
            max(easy["ece"], hard["ece"])
        )
        assert float(rows_of("table.csv")[1][f"{prefix}nll"]) == records[1][f"{prefix}nll"]
        (paired,) = (
            r for r in rows_of("differences.csv") if (r["set"], r["metric"]) == (name, "NLL")
        )
        difference = records[1][f"{prefix}nll"] - records[0][f"{prefix}nll"]
        assert float(paired["difference"]) == pytest.approx(difference)
    assert len(rows_of("groups.csv")) == 2 * 2 * 2
    assert Path("runs/sweep-vectors-epochs-paper/figures/arrays-groups-test_far.pdf").stat().st_size


def test_other_data_is_matched_by_name_and_an_export_names_no_test_set():
    arrays = write_vectors({"train": 300, "test": 60, "test_Far": 30})
    numbers = {key: 1 + np.arange(len(arrays[key])) % 3 for key in arrays if key[0] == "y"}
    np.savez("vectors.npz", **arrays | numbers)
    run = ensmix.train(ensmix.load_config("vectors", {"runtime.devices": 1}), "run")
    rows = numbers["y_test"] < 3
    np.savez("two.npz", x=arrays["x_test"][rows], y=numbers["y_test"][rows])
    saved, found = run.predictions("test"), ensmix.evaluate(run, data="two.npz").results
    expected = np.mean((saved.classes == saved.labels)[rows])
    assert found["test"]["ensemble"]["accuracy"] == pytest.approx(expected)

    shipped = [file.read_bytes() for file in ensmix.export(run, "model").iterdir()]
    assert not any(b"test_Far" in content for content in shipped)
    np.savez("vectors.npz", **arrays | numbers | {"x_test_Far": -arrays["x_test_Far"]})
    with pytest.raises(InputError, match="different examples of test_Far"):
        compare([run, ensmix.evaluate(run).workdir], Path("out"), Presentation())
