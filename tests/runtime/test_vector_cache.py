from pathlib import Path

import numpy as np
import pytest

from ensmix.runtime.vector_cache import VectorCache

IMAGES = np.random.default_rng(0).integers(0, 256, (300, 2, 2, 3), np.uint8)


def get_or_encode(cache, images, name="encoder"):
    """How many images it encoded."""
    encoded = []
    vectors = cache.get_or_encode(name, images, lambda x: encoded.extend(x) or x.sum(axis=(1, 2)))
    np.testing.assert_array_equal(vectors, images.sum(axis=(1, 2)))
    return len(encoded)


def test_each_picture_is_encoded_once_by_each_encoder():
    assert get_or_encode(VectorCache(Path("cache")), IMAGES[np.arange(400) % 200]) == 200
    assert get_or_encode(VectorCache(Path("cache")), IMAGES[::-1]) == 100
    assert get_or_encode(VectorCache(Path("cache")), IMAGES, "another") == 300


@pytest.mark.parametrize("spoilt", ["cache", "cache/encoder.sqlite"])
def test_a_cache_that_cannot_be_used_is_kept_in_memory(spoilt):
    Path(spoilt).parent.mkdir(exist_ok=True)
    Path(spoilt).write_text("no database" * 100)
    cache = VectorCache(Path("cache"))
    assert (get_or_encode(cache, IMAGES), get_or_encode(cache, IMAGES)) == (300, 0)
