import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensmix import InputError
from ensmix.data import Source, Split
from ensmix.data.digits import Digits
from ensmix.data.loading import load_dataset
from ensmix.data.splits import stratified_split


def numbered(counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    return Split(np.arange(len(labels)), labels)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=6).filter(sum), st.floats(0, 1))
def test_a_split_is_a_stratified_partition(counts, share):
    size = int(share * sum(counts))
    chosen, rest = stratified_split(numbered(counts), size, seed=1)
    assert len(chosen) == size
    assert sorted([*chosen.inputs, *rest.inputs]) == list(range(sum(counts)))
    ideal = np.array(counts) * size / sum(counts)
    assert np.abs(np.bincount(chosen.labels, minlength=len(counts)) - ideal).max() < 2


def test_the_cifar_split_is_exact_and_seeded():
    first, again, other = (stratified_split(numbered([500] * 100), 2500, s)[0] for s in (0, 0, 1))
    assert np.bincount(first.labels).tolist() == [25] * 100
    assert first.inputs.tolist() == again.inputs.tolist() != other.inputs.tolist()


def test_digits_are_normalised_by_their_training_split():
    data = load_dataset(Digits(validation_size=250), needs_validation=False)
    assert data.info.counts == {"train": 1097, "validation": 250, "test": 450}
    pixels = data.splits["train"].inputs / 255
    assert data.info.preprocess.mean == pytest.approx([pixels.mean()])
    assert data.info.preprocess.std == pytest.approx([pixels.std()])


@pytest.mark.parametrize(("needed", "count"), [(False, 1347), (True, 1097)])
def test_holding_out_only_if_needed(needed, count):
    source = Digits(validation_size=250, hold_out="if_needed")
    assert load_dataset(source, needs_validation=needed).info.counts["train"] == count


@pytest.mark.parametrize("size", [0, 1347])
def test_an_impossible_validation_split(size):
    with pytest.raises(InputError, match=r"data\.validation_size"):
        load_dataset(Digits(validation_size=size), needs_validation=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Given(Source):
    split: Split

    def read(self):
        return {"train": self.split, "test": self.split}, ["a", "b"]


def test_flat_grey_images_get_a_channel_and_a_usable_deviation():
    source = Given(split=Split(np.full((2, 4, 4), 7, np.uint8), [0, 1]))
    info = load_dataset(source, needs_validation=False).info
    assert (info.input_shape, info.preprocess.std) == ((4, 4, 1), (1,))


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (np.zeros((2, 4, 4, 3)), [0, 1], "uint8 images"),
        (np.zeros((2, 3)), [1, 2], "labels outside"),
        (np.zeros((2, 3)), [0], "one label for each"),
        (np.full((2, 3), np.nan), [0, 1], "NaN"),
    ],
)
def test_a_faulty_source(inputs, labels, message):
    with pytest.raises(InputError, match=message):
        load_dataset(Given(split=Split(inputs, labels)), needs_validation=False)
