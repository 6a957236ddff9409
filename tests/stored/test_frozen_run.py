"""`write_frozen_archive.py` wrote these archives. Never change them."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import ensmix


# The second's exports also have the checksums that let them open without JAX.
@pytest.fixture(params=["format-1-frozen.tar.xz", "format-1-without-jax.tar.xz"])
def expected(request):
    with tarfile.open(Path(__file__).with_name(request.param)) as archive:
        archive.extractall(filter="data")
    return np.load("expected.npz")


@pytest.mark.parametrize(
    ("name", "like"), [("run", "export"), ("export", "export"), ("int8", "int8")]
)
def test_it_answers_the_same(expected, name, like):
    answers = [(a.confidence, a.refer, a.unfamiliar) for a in ensmix.predict(name, "photos")]
    # In 8 bits, another processor may round a few values to the next step.
    np.testing.assert_allclose(answers, expected[like], atol=0.02 if name == "int8" else 1e-4)


def test_its_promises_can_be_changed_and_it_knows_its_images(expected):
    weights = {"encoder.weights": "dinov2/model.safetensors"}
    run = ensmix.fit("photos", "run", coverage=0.8, overrides=weights)
    assert run.results["safeguards"]["coverage"] == 0.8
    file = run.folder.read_rows()["train"][0].file
    assert next(ensmix.predict(run, f"photos/{file}", nearest=1)).nearest == (file,)
