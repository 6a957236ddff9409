import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ensmix
from ensmix.averaging import EMA, SWA
from ensmix.data.digits import Digits
from ensmix.runs import checkpoints
from ensmix.training.loop import with_average_batch_stats
from tests.jobs import compiled
from tests.tiny import train_tiny

WEIGHTS = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("averaging", "shares"),
    [
        (EMA(decay=0.8), 0.8 ** np.arange(20)[::-1]),
        (EMA(decay=0), np.arange(20) == 19),
        (SWA(start=0.75), np.arange(20) >= 15),
        (SWA(start=0), np.ones(20)),
        (SWA(start=1), np.arange(20) == 19),
    ],
)
def test_the_average_is_the_weighted_mean_of_every_steps_weights(averaging, shares):
    average = {"weights": jnp.zeros(3), "count": jnp.zeros((), int)}
    update = jax.jit(averaging.update, static_argnums=3)
    for step, weights in enumerate(WEIGHTS, 1):
        average = update(average, {"weights": weights, "count": step}, step, 20)
    np.testing.assert_allclose(average["weights"], np.average(WEIGHTS, 0, shares), atol=1e-5)
    assert average["count"] == 20


def test_a_run_ends_with_its_average_and_can_be_scored_with_its_last_weights(tiny_run):
    run = train_tiny("run", {"averaging.name": "swa", "averaging.start": 0.5})
    own = tiny_run.model.variables
    last = checkpoints.restore(run.folder.checkpoints, run.record.total_steps, {"variables": own})
    jax.tree.map(np.testing.assert_array_equal, last["variables"], own)

    digits = Digits().read()[0]["test"].inputs
    probs = ensmix.load_run("run").predict(digits).probs
    np.testing.assert_allclose(probs, run.predictions("test").probs, atol=1e-6)
    assert np.abs(probs - tiny_run.predictions("test").probs).max() > 0.01
    again = ensmix.Run(
        ensmix.evaluate("run", {"averaging.use": "last", "runtime.devices": 1}).workdir
    )
    np.testing.assert_array_equal(
        again.predictions("test").probs, tiny_run.predictions("test").probs
    )


def test_the_averages_batch_norm_statistics_are_those_of_its_own_weights():
    job = compiled(
        {"averaging.name": "ema", "averaging.batches": 150, "augment.chain": (), "ensemble.size": 1}
    )
    state, examples = job.setup.initial_state(), job.examples(0)
    average = jax.device_get(jax.tree.map(lambda x: 2 * x, state.variables))
    one_batch = dataclasses.replace(job, rows_at=lambda _: job.rows_at(0))
    packed = with_average_batch_stats(one_batch, state.replace(average=average).packed())
    renewed = job.setup.trainer.unpacked(packed).average

    inputs, apply = (
        job.setup.trainer.preprocess(examples.inputs / 255),
        job.setup.trainer.ensemble.apply,
    )
    by_the_batch, _ = jax.jit(lambda v: apply(v, inputs, train=True, mutable=True))(average)
    by_the_statistics = jax.jit(lambda v: apply(v, inputs, train=False))(renewed)
    np.testing.assert_allclose(by_the_statistics, by_the_batch, rtol=1e-3, atol=1e-2)
