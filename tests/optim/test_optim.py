import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ensmix.optim.muon import Muon
from ensmix.optim.schedules import LinearDecay, StepDecay
from ensmix.optim.sgd import SGD


def test_sgd_is_nesterov_with_the_decay_before_momentum():
    roles = {"a": "kernel", "b": "factor"}
    optimizer = SGD(l2=0.05).build(lambda _: 0.1, roles)
    params = {"a": jnp.array(2.0), "b": jnp.array(2.0)}
    state = optimizer.init(params)
    for _ in range(3):
        updates, state = optimizer.update({"a": 1.0, "b": 1.0}, state, params)
        params = optax.apply_updates(params, updates)

    for name, decay in (("a", 0.1), ("b", 0)):
        weight, velocity = 2, 0
        for _ in range(3):
            gradient = 1 + decay * weight
            velocity = 0.9 * velocity + gradient
            weight -= 0.1 * (gradient + 0.9 * velocity)
        assert params[name] == pytest.approx(weight)


@pytest.mark.parametrize(("clip_norm", "share"), [(None, 1), (6, 1), (1, 1 / 5)])
def test_sgd_shortens_the_whole_gradient_but_not_the_decay(clip_norm, share):
    sgd = SGD(momentum=0, l2=0.5, clip_norm=clip_norm)
    optimizer = sgd.build(lambda _: 1, ["kernel", "factor"])
    params, gradients = [*jnp.array([7.0, 7.0])], [*jnp.array([3.0, 4.0])]
    updates, _ = optimizer.update(gradients, optimizer.init(params), params)
    np.testing.assert_allclose(updates, [-3 * share - 7, -4 * share], rtol=1e-6)


def test_muon_steps_a_kernel_along_the_polar_factor_of_its_gradient():
    gradient = np.random.default_rng(0).normal(size=(3, 3, 4, 8)).astype(np.float32)
    params = {"w": jnp.zeros_like(gradient), "r": jnp.ones(())}
    muon = Muon(learning_rate=0.2, kernel_rate=0.04)
    optimizer = muon.build(lambda _: 0.1, {"w": "kernel", "r": "factor"})
    updates, _ = optimizer.update({"w": gradient, "r": 1.0}, optimizer.init(params), params)

    left, _, right = np.linalg.svd(gradient.reshape(36, 8), full_matrices=False)
    in_that_basis = left.T @ np.reshape(updates["w"], (36, 8)) @ right.T / -0.02
    # Five Newton-Schulz steps bring singular values only near to 1.
    np.testing.assert_allclose(in_that_basis, np.eye(8), atol=0.35)
    # The rest take Nesterov's first step, at the rate that the least warm-up allows by then.
    assert updates["r"] == pytest.approx(-0.2 * 0.5 / 50 * 1.9)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (StepDecay(warmup=0.2, milestones=(0.4, 0.8), factor=0.1), [0.5, 1, 0.1, 0.01]),
        (StepDecay(), [1, 1, 1, 1]),
        (LinearDecay(warmup=0.2), [0.5, 0.875, 0.625, 0.125]),
        (LinearDecay(warmup=0), [0.9, 0.7, 0.5, 0.1]),
        (LinearDecay(warmup=1), [0.1, 0.3, 0.5, 0.9]),
    ],
)
def test_schedules(schedule, expected):
    np.testing.assert_allclose(schedule(jnp.array([0.1, 0.3, 0.5, 0.9])), expected, rtol=1e-5)
