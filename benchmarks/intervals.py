"""Count how often the ECE's 95% interval covers the truth, in simulations where that is known."""

from collections.abc import Callable

import numpy as np

from ensmix.metrics import calibration, noise

Curve = Callable[[np.ndarray], np.ndarray]

ACCURACIES: dict[str, Curve] = {
    "calibrated": lambda confidence: confidence,
    "half a point over": lambda confidence: confidence - 0.005,
    "two points over": lambda confidence: confidence - 0.02,
    "over and under": lambda c: c + 0.1 * np.sin(20 * c) * (1 - c),
    "underconfident": lambda confidence: (1 + confidence) / 2,
    "ten points over": lambda confidence: confidence - 0.1,
}
"""The chance of being right, at each confidence."""
SHAPES = {"sure": 0.1, "unsure": 1.0}
"""The mean confidence is 98% and 84%."""


def confidences(random: np.random.Generator, shape: float, count: int) -> np.ndarray:
    return 1 - 0.8 * random.beta(shape, 4, count)


def true_ece(shape: float, accuracy: Curve) -> float:
    """Approximates the ECE on endless examples."""
    confidence = confidences(np.random.default_rng(0), shape, 200_000)
    gaps = np.bincount(calibration.confidence_bins(confidence), accuracy(confidence) - confidence)
    return float(np.abs(gaps).sum() / len(confidence))


def coverage(shape: float, accuracy: Curve, count: int, trials: int) -> tuple[float, float]:
    """Returns the share of intervals that hold the true ECE, and their mean width."""
    random, truth, ends = np.random.default_rng(1), true_ece(shape, accuracy), []
    for _ in range(trials):
        confidence = confidences(random, shape, count)
        right = random.random(count) < accuracy(confidence)
        ends.append(tuple(noise.ece(confidence, right, count).interval("ece").values()))
    low, high = np.transpose(ends)
    return float(np.mean((low <= truth) & (truth <= high))), float(np.mean(high - low))


if __name__ == "__main__":
    counts = (50, 450, 10_000)
    print(f"{'model':28}true ECE", *(f"{count:>9,}: width" for count in counts))
    for kind, shape in SHAPES.items():
        for name, accuracy in ACCURACIES.items():
            found = (coverage(shape, accuracy, count, 1000) for count in counts)
            cells = (f"{covered:9.1%} {width:6.2%}" for covered, width in found)
            print(f"{kind + ', ' + name:28}{true_ece(shape, accuracy):8.2%}", *cells)
