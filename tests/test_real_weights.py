"""With the real DINOv2-S from the model hub, as users have it: `make test-optimised`."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from ensmix.encoders.dinov2 import DINOv2
from tests.test_docs import blocks
from tests.tiny import finish, python

pytestmark = pytest.mark.optimised


@pytest.fixture(autouse=True, scope="module")
def _downloaded():
    """In another process, since this one may reach only loopback."""
    fetch = "from ensmix.encoders.dinov2 import DINOv2; DINOv2().load()"
    errors = finish(process := python("-c", fetch), status=None, timeout=600)[1]
    if "there is no network" in errors:
        pytest.skip("needs the Hugging Face hub")
    assert process.returncode == 0, errors


def test_the_vectors_are_those_of_the_reference_implementation():
    """The values are from `Dinov2Model` in Transformers 5.27, with PyTorch 2.13."""
    encoder, x = DINOv2(), np.sin(np.arange(56 * 56 * 3, dtype="f4").reshape(1, 56, 56, 3) / 100)
    class_token, mean = jax.jit(encoder.encode)(encoder.load(), x).reshape(8, -1)[:2, :4]
    np.testing.assert_allclose(class_token, [-0.3749, 1.0673, 1.4911, 0.9559], atol=1e-3)
    np.testing.assert_allclose(mean, [-1.0357, 1.0739, 1.9725, -1.3306], atol=1e-3)


def test_the_notebook_finds_a_wrong_label_and_a_stranger():
    """Its classes are crops of two photographs. A crop of bare sky would be as strange as noise."""
    random, rows = np.random.default_rng(0), ["file,label"]
    Path("new_photos").mkdir()
    for name in ("china", "flower"):
        photo = Image.fromarray(load_sample_image(f"{name}.jpg"))
        for n, (x, y, side) in enumerate(random.integers((60, 70, 140), (260, 190, 230), (26, 3))):
            crop = photo.crop((x, y, x + side, y + side)).rotate(90 * n)
            crop.save(file := f"{name}{n}.jpg" if n else f"new_photos/{name}.jpg")
            rows += [f"{file},{'flower' if file == 'china2.jpg' else name}"] if n else []
    Image.fromarray(random.integers(256, size=(99, 99, 3), dtype="u1")).save("new_photos/noise.png")
    Path("labels.csv").write_text("\n".join(rows))

    (example,) = blocks("docs/photos.md", "python")
    found = "[suspects.file[0], *answers.prediction[:2], *answers.unfamiliar.tolist()]"
    script = f"{example}\nimport json; print(json.dumps({found}))"
    output = finish(python("-c", script, env={"JAX_NUM_CPU_DEVICES": "1"}), timeout=900)[0]
    assert json.loads(output.splitlines()[-1]) == [
        *("china2.jpg", "china", "flower"),
        *(False, False, True),
    ]
