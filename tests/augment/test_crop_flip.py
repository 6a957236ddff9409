import itertools

import numpy as np
import pytest

from ensmix.augment.crop_flip import CropFlip
from tests.batches import applied, batch_of


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize(
    ("fill", "mode", "flip", "channels"),
    [("black", "constant", True, 3), ("reflect", "reflect", False, 1)],
)
def test_gives_every_crop_of_the_padded_image_and_nothing_else(fill, mode, flip, channels):
    image = np.random.default_rng(0).random((5, 4, channels), np.float32)
    padded = np.pad(image, ((2, 2), (2, 2), (0, 0)), mode)
    possible = {
        padded[y : y + 5, x : x + 4][:, ::direction].tobytes()
        for y, x, direction in itertools.product(range(5), range(5), (1, -1) if flip else (1,))
    }
    batch = batch_of(np.broadcast_to(image, (300, 2, *image.shape)))
    crops = applied(CropFlip(padding=2, fill=fill, flip=flip), batch).inputs
    assert {crop.tobytes() for row in crops for crop in row} == possible
    assert (crops[:, 0] != crops[:, 1]).any()
