"""The 15 corruptions of CIFAR-10-C, for images of any size."""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from PIL import Image
from scipy import ndimage, signal

Images = Float[np.ndarray, "N H W C"]

_CIFAR_SIDE = 32
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_ICE = np.array([0.85, 0.94, 1.0], np.float32)
_NEEDLE_DIRECTIONS = 6


def pixel_scale(x: Images) -> float:
    """Lengths are given for CIFAR's images, and grow in proportion for larger ones."""
    return max(1, min(x.shape[1:3]) / _CIFAR_SIDE)


def smoothed(x: Images, sigma: float, mode: str = "nearest") -> Images:
    return ndimage.gaussian_filter(x, (0, sigma, sigma, 0), mode=mode)


def moved(x: Images, down: np.ndarray, across: np.ndarray) -> Images:
    """Gives each pixel the value at its offset. The offsets broadcast to `[N, H, W]`."""
    count, height, width, _ = x.shape
    rows = (np.arange(height)[:, None] + down).clip(0, height - 1)
    columns = (np.arange(width) + across).clip(0, width - 1)
    return x[np.arange(count)[:, None, None], rows, columns]


def streaked(x: Images, radius: float, sigma: float, degrees: Float[np.ndarray, " N"]) -> Images:
    """Smears each image to one side, at its own angle from level, with Gaussian weights."""
    scale = pixel_scale(x)
    steps = np.arange(min(2 * radius, 4 * sigma) * scale + 1)
    weights = np.exp(-0.5 * (steps / (sigma * scale)) ** 2)
    angle = np.radians(degrees)[:, None, None]
    total = np.zeros_like(x)
    for step, weight in zip(steps, weights / weights.sum(), strict=True):
        down, across = (np.rint(step * part(angle)).astype(int) for part in (np.sin, np.cos))
        total += float(weight) * moved(x, down, across)
    return total


def zoomed(x: Images, factor: float) -> Images:
    """Enlarges each image about its centre, bilinearly, and crops it to its own size."""

    def interpolation(size: int) -> np.ndarray:
        centre, pixels = (size - 1) / 2, np.arange(size)
        sources = centre + (pixels - centre) / factor
        return np.maximum(0, 1 - np.abs(sources[:, None] - pixels)).astype(x.dtype)

    planes = np.moveaxis(x, -1, 1)
    return np.moveaxis(interpolation(x.shape[1]) @ planes @ interpolation(x.shape[2]).T, 1, -1)


def defocus_blur(x: Images, rng: Generator, radius: float, softness: float) -> Images:
    """Convolves with a disk, softened by a Gaussian of 3 x 3 pixels."""
    scale = pixel_scale(x)
    margin = round(scale)
    reach = math.floor(radius * scale) + margin
    disk = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius * scale
    kernel = ndimage.gaussian_filter(
        disk / disk.sum(), softness * scale, mode="constant", radius=margin
    )
    padded = np.pad(x, ((0, 0), (reach, reach), (reach, reach), (0, 0)), "reflect")
    return signal.fftconvolve(padded, kernel[None, :, :, None], "valid", axes=(1, 2))


def glass_blur(x: Images, rng: Generator, sigma: float, distance: int, passes: int) -> Images:
    """Blurs, gives each pixel a neighbour's value some times over, and blurs again."""
    scale = pixel_scale(x)
    reach = round(distance * scale)
    x = smoothed(x, sigma * scale)
    for _ in range(passes):
        # The upper end is left out, as it is in the published sets.
        x = moved(x, *rng.integers(-reach, reach, (2, *x.shape[:3])))
    return smoothed(x, sigma * scale)


def motion_blur(x: Images, rng: Generator, radius: float, sigma: float) -> Images:
    return streaked(x, radius, sigma, rng.uniform(-45, 45, len(x)))


def zoom_blur(x: Images, rng: Generator, largest: float) -> Images:
    """Returns the mean of the image and its zooms, in steps of a hundredth."""
    factors = np.arange(100, round(100 * largest) + 1) / 100
    return sum((zoomed(x, factor) for factor in factors), x) / (len(factors) + 1)


def snow(
    x: Images,
    rng: Generator,
    mean: float,
    deviation: float,
    zoom: float,
    threshold: float,
    radius: float,
    sigma: float,
    kept: float,
) -> Images:
    """Whitens the image, and adds streaked flakes twice: once turned upside down."""
    flakes = zoomed(_white_noise(x, rng) * deviation + mean, zoom)
    flakes = np.where(flakes < threshold, 0, flakes.clip(max=1))
    flakes = streaked(flakes, radius, sigma, rng.uniform(-135, -45, len(x)))
    whitened = kept * x + (1 - kept) * np.maximum(x, 1.5 * _grey(x) + 0.5)
    return whitened + flakes + flakes[:, ::-1, ::-1]


def frost(x: Images, rng: Generator, of_image: float, of_frost: float) -> Images:
    """Draws needles of ice over a haze, where the published sets use photographs of frost."""
    needles = np.zeros((*x.shape[:3], 1), np.float32)
    for _ in range(_NEEDLE_DIRECTIONS):
        seeds = (_white_noise(x, rng) > 2.1).astype(np.float32)
        needles += streaked(seeds, radius=6, sigma=4, degrees=rng.uniform(0, 360, len(x)))
    needles = smoothed(needles, 0.4 * pixel_scale(x))
    texture = (0.3 + 0.4 * _plasma(x, rng, decay=1.6) + 1.5 * needles).clip(max=1)
    return of_image * x + of_frost * (texture * _ICE if x.shape[-1] == 3 else texture)


def fog(x: Images, rng: Generator, density: float, decay: float) -> Images:
    brightest = x.max(axis=(1, 2, 3), keepdims=True)
    return (x + density * _plasma(x, rng, decay)) * brightest / (brightest + density)


def brightness(x: Images, rng: Generator, amount: float) -> Images:
    """Adds to the value of HSV, which scales the channels alike. Black turns grey."""
    value = x.max(axis=-1, keepdims=True)
    return np.divide(x, value, out=np.ones_like(x), where=value > 0) * (value + amount).clip(max=1)


def _grey(x: Images) -> Images:
    return (x @ _LUMINANCE)[..., None] if x.shape[-1] == 3 else x.mean(axis=-1, keepdims=True)


def _white_noise(x: Images, rng: Generator) -> Images:
    """Returns one channel of standard normal values, in grains of the size of a CIFAR pixel."""
    noise = rng.standard_normal((*x.shape[:3], 1), np.float32)
    rows, columns = (np.arange(size) for size in x.shape[1:3])
    grain = round(pixel_scale(x))
    return moved(noise, -(rows % grain)[:, None], -(columns % grain))


def _plasma(x: Images, rng: Generator, decay: float) -> Images:
    """Returns one channel of cloud in [0, 1] for each image, by diamond-square on a torus."""
    count, height, width, _ = x.shape
    grid, roughness = np.zeros((count, 1, 1), np.float32), 1.0

    def mean_of(*four: np.ndarray) -> np.ndarray:
        return sum(four) / 4 + rng.uniform(-roughness, roughness, grid.shape)

    while grid.shape[1] < max(height, width, 2):
        right, below = np.roll(grid, -1, axis=2), np.roll(grid, -1, axis=1)
        centres = mean_of(grid, right, below, np.roll(right, -1, axis=1))
        finer = grid.repeat(2, axis=1).repeat(2, axis=2)
        finer[:, 1::2, 1::2] = centres
        finer[:, ::2, 1::2] = mean_of(grid, right, centres, np.roll(centres, 1, axis=1))
        finer[:, 1::2, ::2] = mean_of(grid, below, centres, np.roll(centres, 1, axis=2))
        grid, roughness = finer, roughness / decay**2
    grid -= grid.min(axis=(1, 2), keepdims=True)
    return (grid / grid.max(axis=(1, 2), keepdims=True))[:, :height, :width, None]


def gaussian_noise(x: Images, rng: Generator, deviation: float) -> Images:
    return x + deviation * rng.standard_normal(x.shape, np.float32)


def shot_noise(x: Images, rng: Generator, photons: float) -> Images:
    return rng.poisson(x * photons) / photons


def impulse_noise(x: Images, rng: Generator, share: float) -> Images:
    draws = rng.random(x.shape, np.float32)
    return np.where(draws < share, draws < share / 2, x)


def contrast(x: Images, rng: Generator, factor: float) -> Images:
    mean = x.mean(axis=(1, 2), keepdims=True)
    return mean + factor * (x - mean)


def elastic_transform(
    x: Images, rng: Generator, strength: float, smoothness: float, jitter: float
) -> Images:
    """Warps by jittering three points, then by a smooth field. Amounts are shares of the side."""
    count, height, width, _ = x.shape
    side = min(height, width)
    points = np.array([height, width]) / 2 + side / 3 * np.array([[1, 1], [-1, 1], [-1, -1]])
    jittered = points + side * jitter * rng.uniform(-1, 1, (count, 3, 2))
    back = np.linalg.solve(np.insert(jittered, 2, 1, axis=-1), points[None])

    field = smoothed(rng.uniform(-1, 1, (count, height, width, 2)), side * smoothness, "reflect")
    # Smoothing over more pixels flattens the field in proportion, which `pixel_scale` undoes.
    field *= side * strength * pixel_scale(x)
    pixels = np.moveaxis(np.indices((height, width)), 0, -1) + field
    sources = np.einsum("nhwi,nij->njhw", np.insert(pixels, 2, 1, axis=-1), back)
    planes = [
        [ndimage.map_coordinates(plane, source, order=1, mode="mirror") for plane in image]
        for image, source in zip(np.moveaxis(x, -1, 1), sources, strict=True)
    ]
    return np.moveaxis(np.array(planes), 1, -1)


def pixelate(x: Images, rng: Generator, share: float) -> Images:
    def down_and_up(image: Image.Image) -> Image.Image:
        width, height = (max(1, int(side * share / pixel_scale(x))) for side in image.size)
        box = Image.Resampling.BOX
        return image.resize((width, height), box).resize(image.size, box)

    return _with_pillow(down_and_up, x)


def jpeg_compression(x: Images, rng: Generator, quality: int) -> Images:
    def saved_and_opened(image: Image.Image) -> Image.Image:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=quality)
        return Image.open(file)

    return _with_pillow(saved_and_opened, x)


def _with_pillow(operation: Callable[[Image.Image], Image.Image], x: Images) -> Images:
    """Applies `operation` to each image as RGB or, without three channels, to each channel."""

    def on_each(images: np.ndarray) -> np.ndarray:
        return np.array([np.asarray(operation(Image.fromarray(image))) for image in images])

    pixels = np.rint(x * 255).astype(np.uint8)
    if x.shape[-1] == 3:
        return on_each(pixels) / 255
    return np.stack([on_each(plane) for plane in np.moveaxis(pixels, -1, 0)], axis=-1) / 255


# Each corruption's amounts at severities 1 to 5, which are those of CIFAR-10-C.
_AMOUNTS: dict[Callable[..., Images], tuple[Any, ...]] = {
    gaussian_noise: (0.04, 0.06, 0.08, 0.09, 0.10),
    shot_noise: (500, 250, 100, 75, 50),
    impulse_noise: (0.01, 0.02, 0.03, 0.05, 0.07),
    defocus_blur: ((0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)),
    glass_blur: ((0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2)),
    motion_blur: ((6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)),
    zoom_blur: (1.06, 1.11, 1.15, 1.20, 1.25),
    snow: (
        (0.1, 0.2, 1, 0.6, 8, 3, 0.95),
        (0.1, 0.2, 1, 0.5, 10, 4, 0.9),
        (0.15, 0.3, 1.75, 0.55, 10, 4, 0.9),
        (0.25, 0.3, 2.25, 0.6, 12, 6, 0.85),
        (0.3, 0.3, 1.25, 0.65, 14, 12, 0.8),
    ),
    frost: ((1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)),
    fog: ((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75)),
    brightness: (0.05, 0.1, 0.15, 0.2, 0.3),
    contrast: (0.75, 0.5, 0.4, 0.3, 0.15),
    elastic_transform: (
        (0, 0, 0.08),
        (0.05, 0.2, 0.07),
        (0.08, 0.06, 0.06),
        (0.1, 0.04, 0.05),
        (0.1, 0.03, 0.03),
    ),
    pixelate: (0.95, 0.9, 0.85, 0.75, 0.65),
    jpeg_compression: (80, 65, 58, 50, 40),
}
_BY_NAME = {function.__name__: function for function in _AMOUNTS}


def corrupt(images: np.ndarray, name: str, severity: int, rng: np.random.Generator) -> np.ndarray:
    """Corrupts uint8 images `[N, H, W, channels]`, and returns the same type and shape."""
    function = _BY_NAME[name]
    amounts = _AMOUNTS[function][severity - 1]
    arguments = amounts if isinstance(amounts, tuple) else (amounts,)
    corrupted = function(images.astype(np.float32) / 255, rng, *arguments)
    return np.rint(corrupted.clip(0, 1) * 255).astype(np.uint8, order="C")
