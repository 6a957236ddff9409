import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ensmix import InputError
from ensmix.io.cache import Cache
from ensmix.runtime.vector_cache import VectorCache

IMAGES = np.random.default_rng(0).integers(1, 256, (300, 8, 8, 3), np.uint8)
FILE = Path("cache/cache.sqlite")


def get_or_encode(images, name="encoder", cache=None):
    """How many images it encoded."""
    encoded, cache = [], cache or VectorCache(FILE.parent)
    vectors = cache.get_or_encode(
        name, images, lambda x: encoded.extend(x) or x.reshape(len(x), -1)
    )
    np.testing.assert_array_equal(vectors, images.reshape(len(images), -1))
    return len(encoded)


def test_each_picture_is_encoded_once_by_each_encoder():
    assert get_or_encode(IMAGES[np.arange(400) % 200]) == 200
    assert get_or_encode(IMAGES[::-1]) == 100
    assert get_or_encode(IMAGES, "another") == 300
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600


def test_a_cache_that_cannot_be_used_is_kept_in_memory():
    Path("cache").write_text("no folder")
    cache = VectorCache(Path("cache"))
    assert (get_or_encode(IMAGES, cache=cache), get_or_encode(IMAGES, cache=cache)) == (300, 0)


@pytest.mark.parametrize(
    ("start", "length"), [(0, 100), (12_300, 4096), (100_500, 64), (9999, 10**6)]
)
def test_damage_anywhere_is_noticed_and_mended(start, length):
    get_or_encode(IMAGES)
    content = bytearray(FILE.read_bytes())
    content[start : start + length] = bytes(length) if length < len(content) else b""
    FILE.write_bytes(content)
    assert get_or_encode(IMAGES) > 0
    get_or_encode(IMAGES)  # Those that were read before the damage was met.
    assert get_or_encode(IMAGES) == 0


def test_a_cache_keeps_to_its_limit_and_still_serves_data_that_exceeds_it(monkeypatch):
    monkeypatch.setenv("ENSMIX_CACHE_GB", "0.0001")
    assert get_or_encode(IMAGES) == 300
    assert FILE.stat().st_size <= 100_000
    assert 0 < get_or_encode(IMAGES) < 300
    monkeypatch.setenv("ENSMIX_CACHE_GB", "plenty")
    with pytest.raises(InputError, match="ENSMIX_CACHE_GB is 'plenty'"):
        Cache(None)


def test_several_users_share_it_and_a_busy_one_is_passed_over(monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(get_or_encode, [IMAGES, IMAGES[::-1]] * 2)) >= 300
    monkeypatch.setattr("ensmix.io.cache._WAIT_SECONDS", 0)
    (other := sqlite3.connect(FILE)).execute("BEGIN EXCLUSIVE")
    assert get_or_encode(IMAGES) == 300
    other.rollback()
    assert get_or_encode(IMAGES) == 0


@pytest.mark.parametrize("place", [b"SQLite format 3\0\x10\0\x01", b"TABLE entries (k"])
def test_a_damaged_header_or_schema_is_made_again(place):
    get_or_encode(IMAGES)
    FILE.write_bytes(FILE.read_bytes().replace(place, place[:-3] + b"\x10\0\xff", 1))
    get_or_encode(IMAGES[::-1] // 2)
    get_or_encode(IMAGES[::-1] // 2)
    assert get_or_encode(IMAGES[::-1] // 2) == 0
