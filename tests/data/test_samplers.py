import numpy as np
import pytest

from ensmix.data.samplers import Dealt, Independent, Repeated, Tiled


def epoch(sampler, number, seed=0):
    steps = range(number * sampler.steps_per_epoch, (number + 1) * sampler.steps_per_epoch)
    return np.concatenate([sampler(seed, step) for step in steps])


def test_tiled_gives_every_member_the_whole_epoch():
    index = epoch(Tiled(num_examples=24, batch_size=8, members=3), 0)
    assert (index == index[:, :1]).all()
    assert sorted(index[:, 0]) == list(range(24))


def test_independent_gives_each_member_the_whole_epoch_in_its_own_order():
    orders = epoch(Independent(num_examples=24, batch_size=8, members=3), 2).T.tolist()
    assert [sorted(order) for order in orders] == [list(range(24))] * 3
    assert len(set(map(tuple, orders))) == 3


def test_repeated_shuffles_copies_of_one_batch_for_each_member():
    index = Repeated(num_examples=24, batch_size=8, members=3, repetitions=4)(0, 5)
    batch = Tiled(num_examples=24, batch_size=8, members=1)(0, 5).ravel().tolist()
    assert [sorted(column) for column in index.T.tolist()] == [sorted(batch * 4)] * 3
    assert (index[:, 0] != index[:, 1]).mean() > 0.5


@pytest.mark.parametrize(("batch_size", "rows"), [(12, 4), (14, 4), (2, 1)])
def test_dealt_gives_each_example_to_one_member(batch_size, rows):
    sampler = Dealt(num_examples=24, batch_size=batch_size, members=3)
    assert sampler(0, 0).shape == (rows, 3)
    assert sorted(epoch(sampler, 1).ravel()) == list(range(24))


def test_the_order_depends_only_on_seed_and_step():
    sampler = Dealt(num_examples=50, batch_size=8, members=2)
    later = epoch(sampler, 5).tolist()
    assert epoch(sampler, 0).tolist() != later != epoch(sampler, 5, seed=1).tolist()
    assert epoch(sampler, 5).tolist() == later


def test_a_split_smaller_than_a_batch_repeats():
    sampler = Tiled(num_examples=3, batch_size=9, members=1)
    assert sampler.steps_per_epoch == 1
    assert np.bincount(sampler(0, 0).ravel()).tolist() == [3, 3, 3]
