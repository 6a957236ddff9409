import json
import shutil
from pathlib import Path

import pytest

import ensmix
from ensmix import InputError

LOST = object()


def edited(run, file, key, value):
    """A copy of the run with one key changed."""
    copy = Path(shutil.copytree(run.workdir, "run"))
    section = content = json.loads((copy / file).read_text())
    *path, last = key.split(".")
    for part in path:
        section = section[int(part) if part.isdigit() else part]
    if value is LOST:
        del section[last]
    else:
        section[last] = value
    (copy / file).write_text(json.dumps(content))
    return copy


@pytest.mark.parametrize(
    ("file", "key", "value", "message"),
    [
        ("config.json", "predictor", LOST, "lost its key predictor.name"),
        ("config.json", "num_outputs", LOST, "lost its key num_outputs"),
        ("config.json", "dataset.class_names", ["a", "b"], "names 2 classes, of 3"),
        ("config.json", "dataset.class_names", [*"abcd"], "names 4 classes, of 3"),
        ("config.json", "network.widths", [5], "Restore the run's config.json"),
        ("results.json", "cost", LOST, "lost its key cost"),
        ("results.json", "test.classes.1.count", LOST, "lost its key test.classes"),
        ("results.json", "safeguards", LOST, "only one of them has safeguards"),
        ("results.json", "cost.parameters", 7, "results.json is about 7"),
    ],
)
def test_a_run_whose_files_were_changed_is_refused(fitted, file, key, value, message):
    with pytest.raises(InputError, match=message):
        ensmix.load_run(edited(fitted, file, key, value))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("predictor.inner", LOST, r"predictor.inner.name was \w+, and is now missing"),
        (
            "dataset.preprocess.mean",
            [0, 0, 0],
            r"preprocess.mean was .*, and is now \[0.0, 0.0, 0.0\]",
        ),
    ],
)
def test_a_change_that_alters_no_shape_is_noticed(fitted, key, value, message):
    with pytest.raises(InputError, match=message):
        ensmix.load_run(edited(fitted, "config.json", key, value))


@pytest.mark.parametrize(
    "key", ["least_confidences", "test.choices", "test.choices.1.accepted_error"]
)
def test_the_loss_of_a_key_at_any_depth_is_noticed(fitted, key):
    with pytest.raises(InputError, match=f"has lost its key safeguards.{key}"):
        ensmix.Run(edited(fitted, "results.json", f"safeguards.{key}", LOST))


def test_classes_may_be_renamed(fitted):
    run = ensmix.load_run(edited(fitted, "config.json", "dataset.class_names", [*"abc"]))
    assert run.class_names == ("a", "b", "c")
