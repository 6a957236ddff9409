import dataclasses
import os
from pathlib import Path

import numpy as np
import pytest

from ensmix import InputError
from ensmix.data.digits import Digits
from ensmix.data.loading import load_dataset
from ensmix.data.shift.generated import generated_sets
from ensmix.data.shift.sets import CorruptedSets
from ensmix.evaluators.shift import tally
from ensmix.metrics import LabelledPredictions
from tests.corrupted_files import write_corruptions

DIGITS = load_dataset(Digits(test_size=10), needs_validation=False)


@pytest.fixture
def folder(tmp_path):
    return write_corruptions(tmp_path / "sets")


def test_each_severity_is_its_own_stretch_of_rows(folder):
    sets = CorruptedSets.open(folder, DIGITS.info, size=10)
    split = sets.read("glass_blur")
    number, severity, row = split.inputs[:, 0, :3, 0].T.reshape(3, 5, 10)
    assert (sets.source, sets.count, set(number.ravel())) == ("published", 10, {4})
    assert (severity.T == [1, 2, 3, 4, 5]).all()
    assert (row == row[0]).all()
    assert sorted(row[0] % 10) == list(range(10))
    np.testing.assert_array_equal(split.labels, row.ravel() % 10)


def test_labels_for_one_severity_serve_all(folder):
    expected = np.load(folder / "labels.npy")
    np.save(folder / "labels.npy", expected[:20].astype(np.int64))
    np.testing.assert_array_equal(CorruptedSets.open(folder, DIGITS.info).labels, expected)


@pytest.mark.parametrize("name", ["fog.npy", "labels.npy"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"<html>Sign in</html>"),
        lambda path: path.write_bytes(path.read_bytes()[:-7]),
        lambda path: np.save(path, np.load(path)[:-5]),
        lambda path: np.save(path, np.load(path) / 255),
        lambda path: np.save(path, np.load(path).astype(object)),
    ],
)
def test_a_missing_short_or_wrong_file_is_named(folder, name, damage):
    damage(folder / name)
    with pytest.raises(InputError, match=rf"{name}: .*Replace it"):
        CorruptedSets.open(folder, DIGITS.info)


@pytest.mark.parametrize("classes", [5, 100])
def test_another_data_sets_corruptions_are_refused(tmp_path, classes):
    folder = write_corruptions(tmp_path / "sets", count=2000)
    with pytest.raises(InputError, match=f"this run's {classes} classes"):
        CorruptedSets.open(folder, dataclasses.replace(DIGITS.info, class_names=("x",) * classes))


def test_generated_sets_are_cached_seeded_and_remade_if_damaged(tmp_path, capsys, monkeypatch):
    def generate(seed=0):
        return generated_sets(DIGITS.splits["test"], DIGITS.info, tmp_path, seed)

    first = generate()
    fog = first.read("fog").inputs
    assert (first.source, first.count) == ("generated", 10)
    assert generate().folder == first.folder
    assert capsys.readouterr().err.count("Generating") == 1

    content = (first.folder / "fog.npy").read_bytes()
    (first.folder / "fog.npy").write_bytes(content[:-500] + bytes(500))
    np.testing.assert_array_equal(generate().read("fog").inputs, fog)

    os.utime(first.folder, (0, 0))
    monkeypatch.setenv("ENSMIX_CACHE_GB", "0")
    assert (generate(seed=1).read("fog").inputs != fog).any()
    assert not first.folder.exists()


def test_ce_averages_the_sets_and_never_pools_them():
    def predict(name):
        # 80% sure of everything: always right on noise, and right 3 times in 4 elsewhere.
        labels = np.tile([0, 0, 0, 0 if "noise" in name else 1], 5)
        probs = np.tile([0.8, 0.2], (20, 1))
        return LabelledPredictions(probs=probs, member_probs=probs[:, None], labels=labels)

    summary, detail = tally(predict)
    assert summary["ensemble"]["accuracy"] == pytest.approx(0.8)
    assert summary["ensemble"]["ece"] == pytest.approx((3 * 0.2 + 12 * 0.05) / 15)
    assert len(detail["sets"]) == 75
    assert sum(detail["severities"][2]["ensemble"]["bins"]["count"]) == 60
