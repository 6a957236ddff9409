import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from ensmix.metrics.temperature import best_temperature


def test_the_closed_form():
    logits = np.array([[2, 0]] * 4)
    assert best_temperature(logits, np.array([0, 0, 0, 1])) == pytest.approx(1.8205, abs=1e-4)


@pytest.mark.parametrize("sharpness", [0.2, 1, 4])
def test_agrees_with_scipy(sharpness):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(500, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    logits *= sharpness
    expected = minimize_scalar(
        lambda t: -log_softmax(logits / t, axis=1)[range(500), labels].mean(), bounds=(0.05, 20)
    )
    assert best_temperature(logits, labels) == pytest.approx(expected.x, 1e-3)


def test_no_mistakes_leave_the_temperature_alone():
    logits = np.array([[0.6, 0.4], [1, -np.inf]])
    assert best_temperature(logits, np.array([0, 0])) == 1


def test_a_true_class_of_probability_zero_does_not_move_the_temperature():
    logits = np.array([[2, 0]] * 4 + [[0, -np.inf]])
    assert best_temperature(logits, np.array([0, 0, 0, 1, 1])) == pytest.approx(1.8205, abs=1e-4)
