"""Which training examples each member sees at each step.

A sampler is a pure function of the seed and the step, so resuming needs only the step.
"""

import abc
import dataclasses
import functools

import numpy as np


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampler(abc.ABC):
    num_examples: int
    batch_size: int
    """The number of distinct examples in a step."""
    members: int

    @property
    @abc.abstractmethod
    def rows(self) -> int:
        """B: how many examples each member sees in a step."""

    @property
    @abc.abstractmethod
    def examples_per_step(self) -> int:
        """How far a step advances through the epoch."""

    @abc.abstractmethod
    def __call__(self, seed: int, step: int) -> np.ndarray:
        """Returns positions in the training split, `[B, K]`."""

    @property
    def steps_per_epoch(self) -> int:
        """Examples that do not fill a last step wait for another epoch's shuffle."""
        return max(1, self.num_examples // self.examples_per_step)

    def next_examples(self, seed: int, step: int, orders: int = 1) -> np.ndarray:
        """Returns this step's stretch of the epoch, with a column for each shuffled order.

        A split smaller than the stretch repeats.
        """
        epoch, position = divmod(step, self.steps_per_epoch)
        stretch = position * self.examples_per_step + np.arange(self.examples_per_step)
        return _epoch_orders(seed, epoch, self.num_examples, orders).take(
            stretch, axis=0, mode="wrap"
        )


class Tiled(Sampler):
    """Every member sees the whole batch, as in the BatchEnsemble paper."""

    short_name = "tiled"

    @property
    def rows(self) -> int:
        return self.batch_size

    @property
    def examples_per_step(self) -> int:
        return self.batch_size

    def __call__(self, seed: int, step: int) -> np.ndarray:
        return np.repeat(self.next_examples(seed, step), self.members, axis=1)


class Independent(Tiled):
    """Every member sees a whole batch, from its own order of the data."""

    short_name = "independent"

    def __call__(self, seed: int, step: int) -> np.ndarray:
        return self.next_examples(seed, step, orders=self.members)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Repeated(Tiled):
    """Every member sees the whole batch several times over, in its own order, as MIMO needs."""

    short_name = "repeated"

    repetitions: int = 1

    @property
    def rows(self) -> int:
        return self.batch_size * self.repetitions

    def __call__(self, seed: int, step: int) -> np.ndarray:
        repeated = self.next_examples(seed, step).repeat(self.repetitions)
        random = np.random.RandomState([seed, step, self.members])
        return np.stack([random.permutation(repeated) for _ in range(self.members)], axis=1)


class Dealt(Sampler):
    """Each member gets an equal share of the batch, so an epoch costs what one network's does."""

    short_name = "dealt"

    @property
    def rows(self) -> int:
        return max(1, self.batch_size // self.members)

    @property
    def examples_per_step(self) -> int:
        return self.rows * self.members

    def __call__(self, seed: int, step: int) -> np.ndarray:
        return self.next_examples(seed, step).reshape(self.members, self.rows).T


@functools.lru_cache(maxsize=2)
def _epoch_orders(seed: int, epoch: int, count: int, orders: int) -> np.ndarray:
    # RandomState's stream is frozen, so a run resumes exactly under a newer NumPy.
    random = np.random.RandomState([seed, epoch])
    return np.stack([random.permutation(count) for _ in range(orders)], axis=1, dtype=np.int32)
