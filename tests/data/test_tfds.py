from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import ensmix
from ensmix import InputError
from ensmix.data.loading import load_dataset
from ensmix.data.tfds import TFDS
from tests.jobs import compiled
from tests.tfds_files import NAMES, picture, write_tfds
from tests.tiny import assert_same_run, finish, python, train_tiny, with_a_tensorflow

COLOURS = {"data.name": "tfds", "data.dataset": "colours", "data.validation_size": 12}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def test_it_reads_what_was_written_and_what_tfds_itself_reads(folder, capsys):
    write_tfds(folder)
    images, labels = [picture(n, "train", 8) for n in range(96)], np.arange(96) % 3
    for _ in range(2):
        splits, names = TFDS(dataset="colours").read()
        np.testing.assert_array_equal(splits["train"].inputs[:], images)
        np.testing.assert_array_equal(splits["train"].labels, labels)
    assert capsys.readouterr().err.count("labels of the split train") == 1
    theirs = tfds.builder_from_directory(folder / "colours/1.0.0").as_data_source("test")[17]
    np.testing.assert_array_equal(splits["test"].inputs[17], theirs["image"])
    assert names == NAMES


def test_reading_imports_no_tensorflow_even_if_it_is_installed(folder):
    write_tfds(folder)
    read = "from ensmix.data.tfds import TFDS; TFDS(dataset='colours').read()[0]['test'].inputs[0]"
    finish(python("-c", read, env=with_a_tensorflow()))
    assert not Path("tensorflow was imported").exists()


@pytest.mark.parametrize(
    ("unlabelled", "keys", "counts"),
    [
        ((), {}, {"train": 20, "test": 6, "validation": 8}),
        (("test",), {}, {"train": 20, "test": 8}),
        ((), {"test_split": "validation"}, {"train": 20, "test": 8}),
        (
            (),
            {"train_split": "train[:75%]", "test_split": "train[75%:]"},
            {"train": 15, "test": 5, "validation": 8},
        ),
    ],
)
def test_which_splits_it_takes(tmp_path, unlabelled, keys, counts):
    sizes = {"train": 20, "validation": 8, "test": 6}
    write_tfds(tmp_path / "tfds", counts=sizes, unlabelled=unlabelled)  # TFDS's own folder.
    source = TFDS(dataset="colours", **keys)
    assert load_dataset(source, needs_validation=False).info.counts == counts


def test_a_further_test_split_is_read_unless_it_is_the_chosen_one(folder):
    write_tfds(folder, counts={"train": 20, "test": 6, "test_far": 9, "test_farther": 3})
    for keys, tests in (
        ({}, {"test": 6, "test_far": 9, "test_farther": 3}),
        ({"test_split": "test_far"}, {"test": 9, "test_farther": 3}),
        ({"test_split": "test_farther[:2]"}, {"test": 2, "test_far": 9}),
    ):
        splits, _ = TFDS(dataset="colours", **keys).read()
        assert {name: len(split) for name, split in splits.items()} == {"train": 20} | tests


@pytest.mark.parametrize(
    ("written", "keys", "message"),
    [
        ({}, {"dataset": "colors"}, r"has no colors .*\[tensorflow\]"),
        ({}, {"test_split": "tset"}, "Its splits are train, test"),
        ({"side": None}, {}, r"Set data\.size"),
        ({"counts": {"train": 4}}, {}, "Carve one out"),
    ],
)
def test_mistakes(folder, written, keys, message):
    write_tfds(folder, **written)
    with pytest.raises(InputError, match=message):
        TFDS(**{"dataset": "colours"} | keys).read()


def test_a_truncated_file_is_an_error(folder):
    write_tfds(folder)
    shard = next(folder.rglob("*train.array_record-00001*"))
    shard.write_bytes(shard.read_bytes()[:500])
    with pytest.raises(InputError, match=r"Cannot read .*train of colours"):
        TFDS(dataset="colours").read()


def test_streaming_gives_the_same_batches_and_run_as_memory(folder):
    write_tfds(folder)
    ways = [COLOURS | {"runtime.stream": stream, "runtime.workers": 3} for stream in (True, None)]
    streamed, held = (compiled(way) for way in ways)
    assert (streamed.feed.streams, held.feed.on_device) == (True, True)
    for ours, theirs in zip(streamed.batches(range(1, 7)), held.batches(range(1, 7)), strict=True):
        for name in ("inputs", "labels", "index"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))

    first, second = (train_tiny(f"run{n}", way) for n, way in enumerate(ways))
    assert_same_run(first, second)
    assert first.results["test"] == second.results["test"]
    assert first.results["data"] == second.results["data"]


@pytest.mark.slow
def test_the_imagenet_experiment_on_streamed_images_of_many_sizes(folder):
    counts = {"train": 100, "validation": 40, "test": 2}
    write_tfds(folder, "imagenet2012", counts, side=None, unlabelled=("test",))
    changes = {"runtime.stream": True, "runtime.devices": 1, "network.blocks": (1,)}
    run = ensmix.train(ensmix.load_config("imagenet_camixup:smoke", changes))
    assert run.results["test"]["count"] == 32
    assert run.history[-1]["train"]["loss"] < run.history[0]["train"]["loss"]
