"""AugMix as input pipelines usually run it: with Pillow, an image at a time."""

import random

import numpy as np
from PIL import Image, ImageOps


def augmix(images: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng()
    return np.stack([_mixed(pixels, rng) for pixels in images])


def _mixed(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    original, kept = Image.fromarray(pixels), rng.beta(1, 1)
    total = pixels * np.float32(kept)
    for weight in rng.dirichlet(np.ones(3)):
        image = original
        for _ in range(random.randint(1, 3)):
            image = _operation(image)
        total += np.asarray(image) * np.float32((1 - kept) * weight)
    return total / 255


def _operation(image: Image.Image) -> Image.Image:
    level, sign = random.uniform(0.1, 3), random.choice((1, -1))
    bilinear, shift = Image.Resampling.BILINEAR, sign * int(image.width * level / 30)
    match choice := random.randrange(9):
        case 0:
            return ImageOps.autocontrast(image)
        case 1:
            return ImageOps.equalize(image)
        case 2:
            return ImageOps.posterize(image, 4 - int(0.4 * level))
        case 3:
            return ImageOps.solarize(image, 256 - int(25.6 * level))
        case 4:
            return image.rotate(sign * int(3 * level), bilinear)
    matrix = [1.0, 0, 0, 0, 1, 0]
    place, value = {
        5: (1, sign * 0.03 * level),
        6: (3, sign * 0.03 * level),
        7: (2, shift),
        8: (5, shift),
    }[choice]
    matrix[place] = value
    return image.transform(image.size, Image.Transform.AFFINE, matrix, bilinear)
