import numpy as np
import pytest

import ensmix

CONFIG = {
    "data": {"name": "tests.outside:Blobs", "validation_size": 20},
    "network": {"name": "tests.outside:Perceptron", "hidden": 16},
    "augment": {"chain": ("tests.outside:CountSightings", "camixup"), "count_sightings": {"by": 2}},
    "predictor": {"name": "tests.outside:FirstMember"},
    "train": {"epochs": 5, "batch_size": 10},
    "runtime": {"devices": 1},
}


def test_components_from_outside_the_package_train_and_load():
    run = ensmix.train(CONFIG, "run")
    assert run.results["test"]["ensemble"]["accuracy"] > 0.95
    logged = run.history[-1]["augment"]
    assert logged["count_sightings/epochs"] == 5
    assert logged["count_sightings/rows"] == 2 * 5 * 100 * 4

    predictions = ensmix.load_run("run").predict([[0, 0, 0], [6, 6, 6]])
    assert predictions.classes.tolist() == [0, 1]
    np.testing.assert_allclose(predictions.probs, predictions.member_probs[:, 0])
    assert predictions.scores["size"].tolist() == [0, 18]


@pytest.mark.parametrize("change", [{"network": {}}, {"augment": {"chain": ("augmix",)}}])
def test_what_needs_images_refuses_vectors(change):
    with pytest.raises(ensmix.InputError, match="only on images"):
        ensmix.train(CONFIG | change, "run")
