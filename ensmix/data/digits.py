"""scikit-learn's handwritten digits: 1,797 grey images of 8 x 8 pixels, with no download."""

import dataclasses

import numpy as np

from ensmix.data.source import Source
from ensmix.data.splits import stratified_split
from ensmix.dataset import Split

_TEST_SIZE = 450
_WHITE = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Digits(Source):
    """The UCI digits (Alpaydin and Kaynak 1998). The test split is fixed, whatever the seed."""

    short_name = "digits"

    def read(self) -> tuple[dict[str, Split], list[str]]:
        from sklearn.datasets import load_digits  # Takes a second, which other sources can skip.

        digits = load_digits()
        images = np.round(digits.images * (255 / _WHITE)).astype(np.uint8)[..., None]
        test, train = stratified_split(Split(images, digits.target), _TEST_SIZE, seed=0)
        return {"train": train, "test": test}, [str(name) for name in digits.target_names]
