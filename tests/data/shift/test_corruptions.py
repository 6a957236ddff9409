import numpy as np
import pytest
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv
from scipy import ndimage
from sklearn.datasets import load_sample_image

from ensmix.core.corruption_names import CORRUPTIONS, SEVERITIES
from ensmix.data.shift import corruptions
from ensmix.data.shift.corruptions import corrupt

PHOTO = load_sample_image("china.jpg")[:416:2, :640:2][:192]
PATCHES = PHOTO.reshape(6, 32, 10, 32, 3).swapaxes(1, 2).reshape(-1, 32, 32, 3)
GREY = np.full((50, 32, 32, 3), 128, np.uint8)


def corrupted(images, name, severity, seed=0):
    return corrupt(images, name, severity, np.random.default_rng(seed)).astype(float)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_it_is_seeded_and_grows_with_severity(name):
    change = [np.abs(corrupted(PATCHES, name, s) - PATCHES).mean() for s in SEVERITIES]
    assert min(change) > 0.3
    # The published amounts trade elastic's affine jitter for its field, so it does not grow.
    assert change[-1] > change[0] or name == "elastic_transform"
    np.testing.assert_array_equal(corrupted(PATCHES[:3], name, 3), corrupted(PATCHES[:3], name, 3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CORRUPTIONS)
def test_any_size_and_any_channels_also_black(name):
    for shape in [(2, 1, 1, 1), (2, 8, 8, 1), (2, 7, 13, 2), (1, 70, 100, 3), (1, 9, 9, 4)]:
        result = corrupt(np.zeros(shape, np.uint8), name, 5, np.random.default_rng(0))
        assert (result.shape, result.dtype) == (shape, np.uint8)


def test_the_noises_have_their_amounts():
    assert corrupted(GREY, "gaussian_noise", 3).std() / 255 == pytest.approx(0.08, rel=0.02)
    assert corrupted(GREY, "shot_noise", 5).std() / 255 == pytest.approx(0.1, rel=0.02)
    impulses = corrupted(GREY, "impulse_noise", 4)
    assert [(impulses == v).mean() for v in (0, 255)] == pytest.approx([0.025] * 2, rel=0.06)


def test_brightness_adds_to_the_value_of_hsv():
    images = np.concatenate([PATCHES, 0 * PATCHES[:1]])
    hsv = rgb_to_hsv(images / 255)
    hsv[..., 2] = np.minimum(hsv[..., 2] + 0.2, 1)
    np.testing.assert_allclose(corrupted(images, "brightness", 4), 255 * hsv_to_rgb(hsv), atol=0.51)


def test_contrast_scales_about_each_channels_mean():
    result = corrupted(PATCHES, "contrast", 2)
    np.testing.assert_allclose(result.mean(axis=(1, 2)), PATCHES.mean(axis=(1, 2)), atol=0.5)
    np.testing.assert_allclose(result.std(axis=(1, 2)), PATCHES.std(axis=(1, 2)) / 2, atol=0.3)


def test_the_strongest_defocus_is_a_box_of_three():
    expected = ndimage.uniform_filter(PATCHES.astype(float), (1, 3, 3, 1), mode="mirror")
    np.testing.assert_allclose(corrupted(PATCHES, "defocus_blur", 5), expected, atol=0.51)


def test_a_zoom_is_scipys():
    offset = 15.5 * (1 - 1 / 1.25)
    plane = PATCHES[20, ..., 0].astype(float)
    expected = ndimage.affine_transform(plane, np.eye(2) / 1.25, offset, order=1)
    np.testing.assert_allclose(
        corruptions.zoomed(plane[None, ..., None], 1.25)[0, ..., 0], expected
    )


def test_a_streak_is_one_sided_and_gaussian():
    dot = np.zeros((1, 9, 20, 1))
    dot[0, 4, 15] = 1
    line = corruptions.streaked(dot, 6, 2, np.zeros(1))[0, 4, :, 0]
    assert (line.sum(), line[16:].sum()) == pytest.approx((1, 0))
    np.testing.assert_allclose(line[15:10:-1] / line[15], np.exp(-(np.arange(5) ** 2) / 8))
