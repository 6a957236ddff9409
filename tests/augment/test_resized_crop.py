import numpy as np
import pytest
from PIL import Image

from ensmix.augment.resized_crop import ResizedCrop
from tests.batches import applied, batch_of

pytestmark = pytest.mark.usefixtures("strict_dtypes")


def test_the_whole_image_is_enlarged_as_pillow_does():
    image = np.random.default_rng(0).random((6, 9), np.float32)
    whole = ResizedCrop(size=20, least_area=1, most_stretch=1, flip=False)
    ours = applied(whole, batch_of(image[None, None, ..., None])).inputs.squeeze()
    np.testing.assert_allclose(
        ours, Image.fromarray(image).resize((20, 20), Image.BILINEAR), 0, 1e-5
    )


def test_areas_ratios_places_and_flips_cover_their_ranges():
    # Each pixel holds its own position, so a crop's corners show where it was taken.
    positions = (np.indices((40, 40)).transpose(1, 2, 0) + 0.5) / 40
    batch = batch_of(np.broadcast_to(positions, (1000, 1, 40, 40, 2)), np.zeros((1000, 1), int), 1)
    crops = applied(ResizedCrop(size=8, least_area=0.25), batch).inputs[:, 0]
    height, width = ((crops[:, -1, -1] - crops[:, 0, 0]) * 8 / 7).T
    area, ratio = np.abs(height * width), np.abs(height / width)
    np.testing.assert_allclose(np.quantile(area, (0, 0.25, 0.5)), (0.25, 0.44, 0.625), atol=0.03)
    np.testing.assert_allclose((ratio.min(), ratio.max()), (3 / 4, 4 / 3), atol=0.01)
    assert np.mean(width < 0) == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(crops.mean(axis=(0, 1, 2)), 0.5, atol=0.01)
