import numpy as np
import pytest

from ensmix.data import Split
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import Feed


@pytest.mark.parametrize(("spare_bytes", "on_device"), [(80, True), (79, False)])
def test_the_same_examples_from_the_device_or_the_host(spare_bytes, on_device):
    numbers = np.arange(20, dtype=np.int32)
    split = Split(np.arange(80, dtype=np.uint8).reshape(20, 2, 2, 1), numbers % 3, numbers % 2)
    feed, index = Feed(split, Devices.first(4), spare_bytes), np.arange(16)[::-1].reshape(8, 2)
    examples = feed(index)
    assert feed.on_device == on_device
    np.testing.assert_array_equal(examples.inputs, split.inputs[index])
    np.testing.assert_array_equal([examples.labels, examples.group], [index % 3, index % 2])


@pytest.mark.parametrize("steps", [range(3, 40), range(5, 5)])
def test_batches_from_the_devices_are_those_of_just_the_steps_asked_for(steps):
    numbers = np.arange(400, dtype=np.int32)
    feed = Feed(Split(numbers[:, None] / np.float32(2), numbers % 3), Devices.first(4), 10**6)
    batches = [*feed.batches(lambda step: step + np.arange(8).reshape(4, 2), steps)]
    assert [2 * batch.inputs.sum().item() for batch in batches] == [8 * n + 28 for n in steps]
    assert all(batch.inputs.addressable_shards[0].data.shape == (1, 2, 1) for batch in batches)
