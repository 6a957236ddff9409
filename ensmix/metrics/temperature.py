"""The temperature that gives predictions their least NLL."""

import numpy as np

_LOWEST, _HIGHEST = 0.02, 50.0
_HALVINGS = 24
_LEAST_LOGIT = -1e4  # In place of minus infinity.


def best_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The T in [0.02, 50] at which `softmax(logits / T)` has the least NLL.

    It is 1 if no prediction is wrong, since the NLL would then fall all the way to T = 0.
    """
    if (logits.argmax(axis=1) == labels).all():
        return 1.0
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), _LEAST_LOGIT, dtype=np.float64)
    of_true_class = logits[np.arange(len(labels)), labels].mean()

    # The NLL is convex in 1 / T, and least where the expected logit equals the true class's.
    low, high = _LOWEST, _HIGHEST
    for _ in range(_HALVINGS):
        middle = (low * high) ** 0.5
        weights = np.exp(logits / middle)
        expected = np.mean(np.einsum("nc,nc->n", weights, logits) / weights.sum(axis=1))
        low, high = (middle, high) if expected > of_true_class else (low, middle)
    return (low * high) ** 0.5
