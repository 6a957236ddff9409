"""Data for benchmarks, which need no download: speed does not depend on what images show."""

import dataclasses

import numpy as np

from ensmix.data import Source, Split


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise(Source):
    """Random images, by default of CIFAR's size."""

    count: int = 50_000
    classes: int = 10
    side: int = 32

    def read(self) -> tuple[dict[str, Split], list[str]]:
        rng, shape = np.random.default_rng(0), (self.side, self.side, 3)
        splits = {
            name: Split(
                rng.integers(0, 256, (count, *shape), np.uint8), np.arange(count) % self.classes
            )
            for name, count in (("train", self.count), ("test", 100))
        }
        return splits, [str(number) for number in range(self.classes)]
