"""Two moons: noisy points in the plane, with no download."""

import dataclasses

from ensmix.core.component import NonNegative, PositiveInt
from ensmix.core.dataset import Split
from ensmix.data.source import Source

_TEST_SIZE = 1000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Moons(Source):
    short_name = "moons"

    count: PositiveInt = 256
    """The number of training points."""
    noise: NonNegative = 0.2
    """The deviation around each moon. At the default, the classes overlap a little."""

    def read(self) -> tuple[dict[str, Split], list[str]]:
        from sklearn.datasets import make_moons  # Takes a second, which other sources can skip.

        sizes = {"train": self.count, "test": _TEST_SIZE}
        return {
            name: Split(*make_moons(size, noise=self.noise, random_state=seed))
            for seed, (name, size) in enumerate(sizes.items())
        }, ["upper", "lower"]
